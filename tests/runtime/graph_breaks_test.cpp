#include <gingham/error.h>

#include <algorithm>

#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

std::vector<Tensor> positive_places(std::span<const Tensor> inputs) {
  std::vector<int64_t> places;
  for (int64_t i = 0; i < inputs[0].size(); ++i) {
    if (inputs[0].real(i) > 0) places.push_back(i);
  }
  return {Tensor({std::ssize(places)}, places)};
}

/// Two rounds of selection, each of which reads what came before the first.
Values selecting_network(ir::Trace& trace) {
  const Value features = matmul(trace.inputs()[0], weights({5, 3}));
  const auto select_by = [&](const Value& rows, int column) {
    return trace.call_host("positive", positive_places, {take(rows, 1, column)})[0];
  };
  const Value first = gather(features, select_by(features, 0), 0);
  const Value second = gather(first, select_by(first, 1), 0);
  return {add(second, reduce(features, Reducer::Max, {0})), features};
}

TEST_P(OnDevice, SizesThatDependOnDataShareAFewPlans) {
  Executor selecting = executor(selecting_network);
  for (unsigned seed = 0; seed < 12; ++seed)
    expect_reference(selecting, selecting_network, {random_tensor({41, 5}, seed)});
  const std::vector inputs{random_tensor({41, 5}, 1)};
  const PlanReport report = selecting.prepare(inputs);
  EXPECT_LE(report.compilations, 3);
  const auto is_the_product = [](const KernelReport& kernel) { return kernel.operations >= 41 * 5 * 3; };
  EXPECT_EQ(std::ranges::count_if(report.kernels, is_the_product), 1);
  EXPECT_EQ(selecting.profile(inputs).size(), report.kernels.size());
  expect_reference(selecting, selecting_network, {Tensor(DType::Float32, {41, 5})});
}

TEST_P(OnDevice, ACountFromTheDeviceBecomesARunTimeSize) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value x = cast(trace.inputs()[0], DType::Float16);
    const Value count =
        reduce(map(x, [](const Expr& e) { return ir::cast(DType::Int32, e > 0); }), Reducer::Sum, {0});
    return Values{narrow(x, 0, 0, trace.elements(count)[0])};
  };
  Executor counting = executor(network);
  for (unsigned seed = 0; seed < 8; ++seed) expect_reference(counting, network, {random_tensor({53}, seed)});
  EXPECT_LE(counting.prepare(std::vector{random_tensor({53}, 0)}).compilations, 2);
}

TEST_P(OnDevice, AFailedHostFunctionChangesNoState) {
  int calls = 0;
  Executor counting = executor([&](ir::Trace& trace) {
    const Value runs = trace.read_state("runs", Tensor(DType::Int32, {}));
    trace.write_state("runs", map(runs, [](const Expr& e) { return e + 1; }));
    const auto second_fails = [&](std::span<const Tensor> inputs) {
      if (++calls == 2) throw Error("not now");
      return std::vector{inputs[0]};
    };
    return trace.call_host("echo", second_fails, {runs});
  });
  EXPECT_EQ(counting.run({})[0].integer(0), 0);
  EXPECT_THROW(counting.run({}), Error);
  EXPECT_EQ(counting.run({})[0].integer(0), 1);
  EXPECT_EQ(calls, 3);
}

}  // namespace
}  // namespace gingham::runtime
