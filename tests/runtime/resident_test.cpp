// Values that stay on the device: variables, states, parameters, and caches that are appended to.

#include <gmock/gmock.h>

#include "faulty_device.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "on_device.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {
namespace {

using testing::relative_error;

std::vector<Tensor> reference(const ir::Lowering& lowering, const std::vector<Tensor>& inputs) {
  ir::Trace trace(inputs);
  return ir::evaluate(trace.graph(lowering(trace)), inputs);
}

int64_t bytes_moved(const devices::Device& device) {
  return device.memory_use().uploaded + device.memory_use().downloaded;
}

TEST_P(OnDevice, AStateOfAnyTypeStaysOnTheDevice) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Int8}) {
    const ir::Lowering counter = [&](ir::Trace& trace) {
      const Value count = trace.read_state("count", Tensor(dtype, {100}));
      trace.write_state("count", map(count, [](const Expr& e) { return e + 1; }));
      return Values{cast(take(count, 0, 99), DType::Float32)};
    };
    Executor counting(device, counter, {.target = target});
    EXPECT_EQ(counting.run({})[0].real(0), 0);
    const int64_t before = bytes_moved(*device);
    for (int run = 1; run <= 3; ++run) EXPECT_EQ(counting.run({})[0].real(0), run);
    EXPECT_EQ(bytes_moved(*device) - before, 3 * sizeof(float));
    EXPECT_EQ(counting.prepare({}).compilations, 1);
  }
}

TEST_P(OnDevice, AVariableInSeveralBanksIsBoundWhereItIs) {
  target.limits.binding_bytes = 4096;
  const ir::Lowering doubling = [](ir::Trace& trace) {
    return Values{add(trace.inputs()[0], trace.inputs()[0])};
  };
  Executor twice(device, doubling, {.target = target});
  const Tensor x = random_tensor({3, 700}, 1);
  Variable variable;
  TransferQueue(*device).write(x, variable);
  const int64_t before = bytes_moved(*device);
  for (int run = 0; run < 3; ++run) twice.run({&variable.value, 1}, {{{&variable}}});
  EXPECT_EQ(bytes_moved(*device), before);
  const Tensor got = TransferQueue(*device).fetch(variable.value);
  for (int64_t i = 0; i < x.size(); ++i) ASSERT_EQ(got.real(i), 8 * x.real(i)) << i;
}

/// Two layers of attention over caches of [heads, length, features], whose second depends on the first.
Values decoder(ir::Trace& trace) {
  Value x = trace.inputs()[0];
  Values caches;
  for (const Value& past : {trace.inputs()[1], trace.inputs()[2]}) {
    const Value keys = cast(caches.emplace_back(concat({past, cast(x, past.dtype())}, 1)), x.dtype());
    x = matmul(softmax(matmul(x, move_axis(keys, 1, 2)), {2}), keys);
  }
  return {x, caches[0], caches[1]};
}

TEST_P(OnDevice, ACacheIsAppendedToInPlace) {
  Executor decoding = executor(decoder);
  std::vector<Tensor> inputs{{}, Tensor(DType::Float32, {3, 0, 8}), Tensor(DType::Float16, {3, 0, 8})};
  std::array<Variable, 2> caches;
  for (size_t i = 0; i < 2; ++i) TransferQueue(*device).write(inputs[i + 1], caches[i]);
  int moves = 0;
  for (int step = 0; step < 50; ++step) {
    inputs[0] = random_tensor({3, step == 0 ? 5 : 1, 8}, step);
    const auto blocks = caches[0].value.array->blocks;
    const Tensor got = decoding.run({{{inputs[0]}, caches[0].value, caches[1].value}},
                                    {{{}, {&caches[0]}, {&caches[1]}}})[0];
    moves += blocks != caches[0].value.array->blocks ? 1 : 0;
    const std::vector<Tensor> want = reference(decoder, inputs);
    ASSERT_LT(relative_error(got, want[0]), 2e-3) << step;
    std::copy(want.begin() + 1, want.end(), inputs.begin() + 1);
  }
  EXPECT_LE(moves, 5);
  EXPECT_LE(decoding.prepare(inputs).compilations, 3);
  EXPECT_EQ(relative_error(TransferQueue(*device).fetch(caches[0].value), inputs[1]), 0);
  EXPECT_EQ(caches[1].value.dtype(), DType::Float16);
  EXPECT_LT(relative_error(TransferQueue(*device).fetch(caches[1].value), inputs[2]), 2e-3);

  // A plan that does not append reads the same cache.
  Executor copying = executor([](ir::Trace& trace) { return Values{relu(trace.inputs()[0])}; });
  EXPECT_EQ(relative_error(copying.run({&caches[0].value, 1}, {})[0], copying.run({&inputs[1], 1})[0]), 0);
}

TEST_P(OnDevice, AFailedAppendLeavesTheCacheAsItWas) {
  Executor looking = executor([](ir::Trace& trace) {
    const Value rows = gather(weights({4, 3}), trace.inputs()[1], 0, Bounds::Checked);
    return Values{concat({trace.inputs()[0], rows}, 0)};
  });
  Variable cache;
  TransferQueue(*device).write(random_tensor({2, 3}, 1), cache);
  const auto append = [&](int row) {
    looking.run({{cache.value, {Tensor({1}, std::vector{row})}}}, {{{&cache}}});
  };
  append(1);
  append(2);
  const Tensor before = TransferQueue(*device).fetch(cache.value);
  EXPECT_THROW(append(4), Error);
  ASSERT_EQ(cache.value.shape(), (Shape{4, 3}));
  EXPECT_EQ(relative_error(TransferQueue(*device).fetch(cache.value), before), 0);
}

/// A convolution, a batch norm and a dense layer.
struct Classifier {
  Values operator()(ir::Trace& trace) const {
    const auto weight = [&](const std::string& name) {
      return trace.weight(name, ir::constant(values.at(name)));
    };
    const Value features = convolve(trace.inputs()[0], weight("filters"), {.padding = Padding::SameUpper});
    return {matmul(relu(add(multiply(features, weight("scale")), weight("shift"))), weight("dense"))};
  }

  std::map<std::string, Tensor> values{{"filters", random_tensor({3, 3, 32, 32}, 1)},
                                       {"scale", random_tensor({32}, 2)},
                                       {"shift", random_tensor({32}, 3)},
                                       {"dense", random_tensor({32, 20}, 4)}};
};

TEST_P(OnDevice, ParametersArePackedAgainOnlyWhenTheyChange) {
  Classifier model;
  std::map<std::string, Variable> variables;
  Options options{.target = target};
  for (const auto& [name, tensor] : model.values) {
    TransferQueue(*device).write(tensor, variables[name]);
    options.parameters.push_back({name, tensor.dtype(), tensor.shape(), &variables[name]});
  }
  int64_t calls = 0;
  Executor changing(std::make_shared<FaultyDevice>(*device, [&](size_t) { ++calls; }), model, options);
  const std::vector inputs{random_tensor({1, 14, 14, 32}, 5)};
  const auto calls_of_a_run = [&] {
    calls = 0;
    EXPECT_LT(relative_error(changing.run(inputs)[0], reference(model, inputs)[0]), 1e-4);
    return calls;
  };
  calls_of_a_run();
  const int64_t usual = calls_of_a_run();
  unsigned seed = 10;
  for (auto& [name, tensor] : model.values) {
    TransferQueue(*device).write(tensor = random_tensor(tensor.shape(), ++seed), variables[name]);
    const int64_t after_a_change = calls_of_a_run();
    if (name == "filters") {
      EXPECT_GT(after_a_change, usual);
    }
    EXPECT_EQ(calls_of_a_run(), usual);
  }
  const PlanReport report = changing.prepare(inputs);
  EXPECT_EQ(report.compilations, 1);
  EXPECT_EQ(report.kernels.size(), executor(model).prepare(inputs).kernels.size());
  for (const KernelCheck& check : changing.verify(inputs, {})) EXPECT_TRUE(check.passed()) << check.error;

  options.memory_budget = 72 << 10;
  Executor limited(device, model, options);
  const std::vector large{random_tensor({1, 30, 30, 32}, 6)};
  EXPECT_LT(relative_error(limited.run(large)[0], reference(model, large)[0]), 1e-4);
  EXPECT_GT(limited.prepare(large).tiles, 1);
}

}  // namespace
}  // namespace gingham::runtime
