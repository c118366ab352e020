#include <gingham/error.h>
#include <gmock/gmock.h>

#include "faulty_device.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/recurrent.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/resize.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"
#include "testing/log_capture.h"

namespace gingham::runtime {
namespace {

constexpr int64_t kKiB = 1024;

/// The planner does not depend on the schedules, so one family for each API is enough.
class OnBudget : public OnDevice {
 protected:
  Executor within(int64_t budget, const ir::Lowering& lowering, DType floats = DType::Float32) const {
    return {device, lowering, {.target = target, .poison = true, .floats = floats, .memory_budget = budget}};
  }

  /// Holds a run to the reference, the peak to the budget and the prediction, and sees the memory come back.
  PlanReport expect_within(int64_t budget, const ir::Lowering& lowering,
                           const std::vector<Tensor>& inputs) const {
    device->reset_peak();
    PlanReport report;
    {
      Executor limited = within(budget, lowering);
      expect_reference(limited, lowering, inputs, 2e-5);
      report = limited.prepare(inputs);
      EXPECT_EQ(limited.profile(inputs).size(), report.kernels.size());
      EXPECT_LE(device->memory_use().reserved, budget);
    }
    EXPECT_LE(device->memory_use().peak, report.weight_bytes + report.activation_bytes);
    EXPECT_LE(report.weight_bytes + report.activation_bytes, budget);
    EXPECT_EQ(device->memory_use().reserved, 0);
    return report;
  }

  /// The budget that the refusal names after these words.
  int64_t budget_named(int64_t budget, const ir::Lowering& lowering, const std::vector<Tensor>& inputs,
                       const std::string& words) const {
    std::string message = "it was not refused, at 0";
    try {
      within(budget, lowering).run(inputs);
    } catch (const Error& error) {
      message = error.what();
    }
    EXPECT_THAT(message, ::testing::ContainsRegex(words + " [0-9]+K$"));
    return std::stoll(message.substr(message.rfind(' '))) * kKiB;
  }
};

INSTANTIATE_TEST_SUITE_P(, OnBudget,
                         ::testing::Values(Platform{"OpenClCpu", "opencl", "cpu-avx512"},
                                           Platform{"VulkanGpu", "vulkan", "nvidia-ampere"}),
                         [](const auto& test) { return test.param.name; });

Value layer(const Value& x, int64_t filters, int64_t stride = 1) {
  const Value kernel = weights({3, 3, ir::size_hint(x.dim(-1)), filters});
  return relu(add(convolve(x, kernel, {.strides = {stride, stride}, .padding = Padding::SameUpper}),
                  weights({filters})));
}

Values dense_layers(ir::Trace& trace) {
  Value x = trace.inputs()[0];
  for (unsigned seed = 0; seed < 5; ++seed) x = matmul(x, weights({64, 64}, seed));
  return {x};
}

TEST_P(OnBudget, ABatchIsSplitBeforeWeightsAreStreamed) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value hidden = relu(matmul(trace.inputs()[0], weights({7, 64})));
    return Values{softmax(matmul(hidden, weights({64, 5})), {-1}), mean(hidden, {1})};
  };
  const PlanReport report = expect_within(64 * kKiB, network, {random_tensor({1009, 7}, 1)});
  EXPECT_GT(report.tiles, 4);
  EXPECT_EQ(report.streamed_bytes, 0);
}

TEST_P(OnBudget, TilesOfAUShapedNetworkHaveNoSeams) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value fine = layer(trace.inputs()[0], 4);
    const Value coarse = layer(max_pool(fine, {3, 3}, {.strides = {2, 2}, .padding = Padding::SameUpper}), 4);
    const Value grown = convolve_transposed(layer(coarse, 4, 2), weights({3, 3, 4, 4}),
                                            {.strides = {2, 2}, .padding = Padding::SameUpper});
    const Value smooth =
        resize(grown, {{1, fine.dim(1)}, {2, fine.dim(2)}}, {.interpolation = Interpolation::Linear});
    return Values{layer(concat({fine, smooth}, -1), 2)};
  };
  const PlanReport report = expect_within(300 * kKiB, network, {random_tensor({1, 172, 116, 1}, 1)});
  EXPECT_GT(report.tiles, 2);
}

TEST_P(OnBudget, WhatIsNotLocalEndsAChainOfTiles) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value mirrored = pad(trace.inputs()[0], {0, 2, 2, 0}, {0, 2, 2, 0}, PadMode::Reflect);
    const Value normal = layer_norm(layer(mirrored, 8), {1, 2}, {}, {}, 1e-5);
    const Value pooled = mean(layer(flip(normal, 1), 8, 2), {1, 2});
    return Values{cumulative(pooled, Reducer::Sum, 1), trace.inputs()[0]};
  };
  EXPECT_GT(expect_within(64 * kKiB, network, {random_tensor({1, 67, 59, 1}, 1)}).tiles, 1);
}

TEST_P(OnBudget, ARecurrentLayersBatchIsSplit) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value &x = trace.inputs()[0], start = zeros(DType::Float32, {x.dim(0), 8});
    const Cell cell = lstm_cell([](const Value& output) { return matmul(output, weights({8, 32})); });
    const Recurrence layer =
        recur(matmul(x, weights({3, 32})), {start, start}, cell, {.mask = trace.inputs()[1]});
    // The batch is another axis in each.
    return Values{move_axis(layer.outputs, 0, 1), layer.states[1]};
  };
  const PlanReport report = expect_within(
      48 * kKiB, network, {random_tensor({503, 7, 3}, 1), random_tensor({503, 7}, 2, DType::Bool)});
  EXPECT_GT(report.tiles, 8);
  EXPECT_EQ(report.streamed_bytes, 0);
}

TEST_P(OnBudget, BranchesScattersScansAndSortsAreSplitAcrossTheirRows) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value &x = trace.inputs()[0], &where = trace.inputs()[1];
    const Axis row(x.dim(0)), i(where.dim(1));
    const Value marked = ir::scatter(x, {row, i}, {row, where(row, i)}, 0.5, Reducer::Sum);
    return ir::branch(
        ir::compute({}, where(0, 0) < 10), {add(marked, top_k(x, 13, 1).values)},
        [](const Values& y) { return Values{cumulative(y[0], Reducer::Sum, 1)}; },
        [](const Values& y) { return y; });
  };
  const std::vector inputs{random_tensor({1009, 13}, 1), random_tensor({1009, 3}, 2, DType::Int32)};
  EXPECT_GT(expect_within(32 * kKiB, network, inputs).tiles, 2);
}

TEST_P(OnBudget, WeightsThatDoNotFitAreStreamed) {
  const PlanReport report = expect_within(56 * kKiB, dense_layers, {random_tensor({2, 64}, 1)});
  EXPECT_EQ(report.tiles, 1);
  EXPECT_EQ(report.streamed_bytes, 3 * 64 * 64 * 4);
}

TEST_P(OnBudget, AMatrixAndATableLargerThanTheBudgetAreSliced) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value rows = gather(weights({500, 97}), trace.inputs()[0], 0);
    return Values{matmul(rows, multiply(weights({97, 601}), weights({601})))};
  };
  EXPECT_GT(expect_within(64 * kKiB, network, {random_tensor({3}, 1, DType::Int32)}).streamed_bytes,
            400 * kKiB);
}

TEST_P(OnBudget, TheHungrierBranchRunsFirst) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value x = trace.inputs()[0], wide = relu(matmul(x, weights({4, 64})));
    const Value narrow = matmul(relu(matmul(x, weights({4, 64}, 2))), weights({64, 4}));
    return Values{wide, narrow};
  };
  const PlanReport report = expect_within(96 * kKiB, network, {random_tensor({256, 4}, 1)});
  EXPECT_EQ(report.tiles, 1);
  EXPECT_EQ(report.streamed_bytes, 0);
}

TEST_P(OnBudget, ChangingSizesStayWithinIt) {
  device->reset_peak();
  Executor limited = within(128 * kKiB, dense_layers);
  for (const int64_t rows : {3, 5, 40, 700, 9, 700})
    expect_reference(limited, dense_layers, {random_tensor({rows, 64}, 1)}, 2e-5);
  EXPECT_LE(device->memory_use().peak, 128 * kKiB);
}

TEST_P(OnBudget, SectionsShareIt) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value x = dense_layers(trace)[0];
    const Value count =
        reduce(map(x, [](const Expr& e) { return ir::cast(DType::Int32, e > 0); }), Reducer::Sum, {0, 1});
    return Values{matmul(narrow(x, 0, 0, trace.elements(count)[0] % 7 + 2), weights({64, 150}))};
  };
  device->reset_peak();
  Executor limited = within(64 * kKiB, network);
  expect_reference(limited, network, {random_tensor({20, 64}, 1)}, 2e-5);
  EXPECT_LE(device->memory_use().peak, 64 * kKiB);
}

TEST_P(OnBudget, TheRefusalNamesABudgetThatWorks) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values{cumulative(trace.inputs()[0], Reducer::Sum, 0)};
  };
  const std::vector inputs{random_tensor({5000}, 1)};
  const int64_t least = budget_named(8 * kKiB, network, inputs, "least memory budget that would do is");
  expect_within(least, network, inputs);
  EXPECT_THROW(within(least * 9 / 10, network).run(inputs), Error);
}

TEST_P(OnBudget, TheRefusalPromisesNothingAboutSizesThatItHasNotSeen) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value sums = cumulative(trace.inputs()[0], Reducer::Sum, 0);
    return Values{cumulative(narrow(sums, 0, 0, trace.elements(take(sums, 0, 1999))[0]), Reducer::Max, 0)};
  };
  const std::vector inputs{random_tensor({2000}, 1, DType::Int32)};
  const int64_t first = budget_named(4 * kKiB, network, inputs, "may need more, but .* finds them is");
  const int64_t all = budget_named(first, network, inputs, "least memory budget that would do is");
  Executor enough = within(all, network);
  expect_reference(enough, network, inputs);
  EXPECT_THROW(within(all * 9 / 10, network).run(inputs), Error);
}

TEST_P(OnBudget, ARefusedInputLeavesTheSessionAsItWas) {
  const ir::Lowering network = [](ir::Trace& trace) {
    return Values{matmul(cumulative(trace.inputs()[0], Reducer::Sum, 0), weights({1, 8}))};
  };
  Executor limited = within(8 * kKiB, network);
  EXPECT_THROW(limited.run(std::array{random_tensor({5000, 1}, 1)}), Error);
  EXPECT_EQ(limited.prepare(std::array{random_tensor({5, 1}, 1)}).streamed_bytes, 0);
}

/// A card that has less free than it says.
std::shared_ptr<devices::Device> crowded(devices::Device& real, const int64_t& free) {
  return std::make_shared<FaultyDevice>(real, [&](size_t bytes) {
    if (bytes > 0 && real.memory_use().allocated + static_cast<int64_t>(bytes) > free)
      throw devices::OutOfMemory("refused");
  });
}

TEST_P(OnBudget, ARefusedAllocationLeadsToASmallerPlan) {
  const testing::LogCapture log;
  int64_t free = 50 * kKiB;
  Executor hopeful(crowded(*device, free), dense_layers, {.target = target});
  expect_reference(hopeful, dense_layers, {random_tensor({2, 64}, 1)}, 2e-5);
  EXPECT_THAT(log.lines, ::testing::Contains(::testing::HasSubstr("refused; planning again within")));
  free = 0;
  Executor hopeless(crowded(*device, free), dense_layers, {.target = target});
  EXPECT_THROW(hopeless.run(std::array{random_tensor({2, 64}, 1)}), Error);

  // Neither is held to it once the card has room again.
  free = INT64_MAX;
  for (Executor* executor : {&hopeful, &hopeless})
    EXPECT_EQ(executor->prepare(std::array{random_tensor({5000, 64}, 1)}).tiles, 1);
}

}  // namespace
}  // namespace gingham::runtime
