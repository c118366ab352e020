#include <gingham/error.h>
#include <gmock/gmock.h>

#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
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
};

INSTANTIATE_TEST_SUITE_P(, OnBudget,
                         ::testing::Values(Platform{"OpenClCpu", "opencl", "cpu-avx512"},
                                           Platform{"VulkanGpu", "vulkan", "nvidia-ampere"}),
                         [](const auto& test) { return test.param.name; });

Value layer(const Value& x, int64_t filters, int64_t stride = 1) {
  const Value kernel = weights({3, 3, ir::typical(x.dim(-1)), filters});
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
  try {
    within(8 * kKiB, network).run(inputs);
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    ASSERT_THAT(message, ::testing::ContainsRegex("least memory budget that would do is [0-9]+K$"));
    const int64_t least = std::stoll(message.substr(message.rfind(' '))) * kKiB;
    expect_within(least, network, inputs);
    EXPECT_THROW(within(least * 9 / 10, network).run(inputs), Error);
  }
}

/// A card that has less free than it says.
class CrowdedDevice final : public devices::Device {
 public:
  CrowdedDevice(devices::Device& real, int64_t free) : real_(real), free_(free) {}

  std::unique_ptr<devices::Buffer> allocate(size_t bytes) override {
    if (real_.memory_use().allocated + static_cast<int64_t>(bytes) > free_)
      throw devices::OutOfMemory("refused");
    return real_.allocate(bytes);
  }

  using Buffer = devices::Buffer;
  using Dispatches = std::span<const devices::Dispatch>;
  const ir::Target& target() const override { return real_.target(); }
  void write(Buffer& to, size_t at, std::span<const std::byte> bytes) override { real_.write(to, at, bytes); }
  void read(const Buffer& from, size_t at, std::span<std::byte> bytes) override {
    real_.read(from, at, bytes);
  }
  void copy(const Buffer& from, size_t from_at, Buffer& to, size_t to_at, size_t length) override {
    real_.copy(from, from_at, to, to_at, length);
  }
  void fill(Buffer& to, size_t at, size_t length,
            const std::function<void(std::span<std::byte>)>& produce) override {
    real_.fill(to, at, length, produce);
  }
  std::vector<std::unique_ptr<devices::Program>> compile(
      std::span<const devices::KernelSource> sources) override {
    return real_.compile(sources);
  }
  std::unique_ptr<devices::Commands> record(Dispatches dispatches) override {
    return real_.record(dispatches);
  }
  void submit(devices::Commands& commands) override { real_.submit(commands); }
  void wait() override { real_.wait(); }
  std::vector<double> time(Dispatches dispatches) override { return real_.time(dispatches); }
  devices::MemoryUse memory_use() const override { return real_.memory_use(); }
  void reset_peak() override { real_.reset_peak(); }
  void release_cached() override { real_.release_cached(); }

 private:
  devices::Device& real_;
  int64_t free_;
};

TEST_P(OnBudget, ARefusedAllocationLeadsToASmallerPlan) {
  const testing::LogCapture log;
  Executor hopeful(std::make_shared<CrowdedDevice>(*device, 50 * kKiB), dense_layers, {.target = target});
  expect_reference(hopeful, dense_layers, {random_tensor({2, 64}, 1)}, 2e-5);
  EXPECT_THAT(log.lines, ::testing::Contains(::testing::HasSubstr("refused; planning again within")));
  Executor hopeless(std::make_shared<CrowdedDevice>(*device, 0), dense_layers, {.target = target});
  EXPECT_THROW(hopeless.run(std::array{random_tensor({2, 64}, 1)}), Error);
}

}  // namespace
}  // namespace gingham::runtime
