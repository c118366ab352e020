// Scatters, scans, sorts, loops, branches, host calls and states.

#include <gingham/error.h>

#include <algorithm>

#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

TEST_P(OnDevice, ScattersKeepTheirOrder) {
  expect_reference(
      [](ir::Trace& trace) {
        const Value &base = trace.inputs()[0], &where = trace.inputs()[1], &updates = trace.inputs()[2];
        const Axis i(updates.dim(0)), j(5);
        return Values{ir::scatter(base, {i, j}, {where(i), j}, updates(i, j)),
                      ir::scatter(relu(base), {i, j}, {where(i), j}, updates(i, j), Reducer::Max)};
      },
      {random_tensor({7, 5}, 1), random_tensor({20011}, 2, DType::Int64), random_tensor({20011, 5}, 3)});
}

TEST_P(OnDevice, ScattersThatMissTheirTensorChangeNothing) {
  expect_reference(
      [](ir::Trace& trace) {
        const Axis i(3);
        return Values{ir::scatter(trace.inputs()[0], {i}, {i + 5}, 1.0),
                      ir::scatter(trace.inputs()[1], {i}, {i}, 1.0)};
      },
      {random_tensor({5}, 1), random_tensor({0}, 2)});
}

TEST_P(OnDevice, ScansAndSorts) {
  expect_reference(
      [](ir::Trace& trace) {
        return Values{ir::scan(trace.inputs()[0], 1, Reducer::Sum), ir::argsort(trace.inputs()[0], 1, true),
                      ir::argsort(trace.inputs()[1], 0, false)};
      },
      {random_tensor({3, 37}, 1), random_tensor({13, 2}, 2, DType::Int32)});
}

TEST_P(OnDevice, ALoopIsCompiledOnce) {
  const ir::Lowering recurrence = [](ir::Trace& trace) {
    const Value projected = matmul(trace.inputs()[0], weights({5, 13}));
    return ir::loop(
        projected.dim(0), {zeros(DType::Float32, {2, 13})}, [&](const Expr& step, const Values& state) {
          const Value next = map(add(matmul(state[0], weights({13, 13})), take(projected, 0, step)),
                                 [](const Expr& e) { return tanh(e * 0.3); });
          return Values{next, next};
        });
  };
  const std::vector inputs{random_tensor({101, 2, 5}, 1)};
  Executor looping = executor(recurrence);
  expect_reference(looping, recurrence, inputs);
  const std::vector<KernelReport> kernels = looping.prepare(inputs).kernels;
  EXPECT_LE(kernels.size(), 5);
  EXPECT_GE(std::ranges::max(kernels, {}, &KernelReport::operations).operations, 101 * 2 * 13 * 13 * 2);
}

TEST_P(OnDevice, ALoopCarriesMoreThanABinding) {
  target.limits.binding_bytes = 1024;
  expect_reference(
      [](ir::Trace& trace) {
        return ir::loop(4, trace.inputs(), [](const Expr&, const Values& state) {
          // Each has temporaries that would fit where the other waits.
          const auto next = [](const Value& x) {
            return matmul(matmul(x, weights({16, 16})), weights({16, 16}, 2));
          };
          return Values{next(state[0]), next(state[1])};
        });
      },
      {random_tensor({16, 16}, 1), random_tensor({16, 16}, 2)});
}

TEST_P(OnDevice, LoopsEndEarlyAndBranchesChoose) {
  const ir::Lowering doubling = [](ir::Trace& trace) {
    const Value start = trace.inputs()[0];
    Values results = ir::loop(
        6, {ir::compute({}, start(0) < 4), start},
        [](const Expr&, const Values& state) {
          const Value next = add(state[1], state[1]);
          return Values{ir::compute({}, next(0) < 4), next, next};
        },
        true);
    results.push_back(ir::branch(
        ir::compute({}, start(0) < 1), {results[1]}, [](const Values& x) { return Values{relu(x[0])}; },
        [&](const Values& x) { return Values{multiply(x[0], start)}; })[0]);
    return results;
  };
  Executor both = executor(doubling);
  for (const float first : {0.7F, 3.F, 9.F, 0.001F})
    expect_reference(both, doubling, {Tensor({2}, std::vector{first, -1.F})});
}

TEST_P(OnDevice, StateAdvancesOnlyWhenARunSucceeds) {
  bool refuse = false;
  Executor counting = executor([&](ir::Trace& trace) {
    const Value total = add(trace.read_state("total", Tensor(DType::Float32, {1})), trace.inputs()[0]);
    trace.write_state("total", total);
    const auto echo = [&](std::span<const Tensor> tensors) {
      return refuse ? throw Error("refused") : std::vector{tensors[0]};
    };
    return Values{relu(ir::host("echo", echo, {total}, {total.type()})[0])};
  });
  const std::vector two{Tensor({1}, std::vector{2.F})};
  EXPECT_EQ(counting.run(two)[0].real(0), 2);
  refuse = true;
  EXPECT_THROW(counting.run(two), Error);
  refuse = false;
  EXPECT_EQ(counting.run(two)[0].real(0), 4);
  counting.reset_states();
  EXPECT_EQ(counting.run(two)[0].real(0), 2);
}

}  // namespace
}  // namespace gingham::runtime
