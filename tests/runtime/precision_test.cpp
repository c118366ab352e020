#include <gmock/gmock.h>

#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"
#include "testing/log_capture.h"

namespace gingham::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Value scaled(const Value& x, double factor) {
  return map(x, [=](const Expr& e) { return e * factor; });
}

Value named(const Value& x, const std::string& layer) {
  ir::label({x}, layer);
  return x;
}

TEST_P(OnDevice, SixteenBitsHalveTheWeightsAndStayClose) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value hidden = relu(convolve(trace.inputs()[0], weights({3, 3, 3, 40}), {}));
    const Value normal = layer_norm(matmul(hidden, weights({40, 419})), {-1}, {}, {}, 1e-5);
    return Values{matmul(softmax(normal, {-1}), weights({419, 41}))};
  };
  const std::vector inputs{random_tensor({1, 7, 5, 3}, 1)};
  // Without the feature, Vulkan stores halves into shared words.
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    for (const bool feature : {device->target().features.fp16, false}) {
      target.features.fp16 = feature;
      Executor narrow(device, network, {.target = target, .poison = true, .floats = type});
      expect_reference(narrow, network, inputs, type == DType::Float16 ? 2e-3 : 2e-2);
      EXPECT_LT(narrow.prepare(inputs).weight_bytes, (27 * 40 + 40 * 419 + 419 * 41) * 3);
      if (!feature) break;
    }
  }
}

TEST_P(OnDevice, AnOverflowMovesItsLayerToFloat32AndSaysSoOnce) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value calm = named(relu(matmul(trace.inputs()[0], weights({40, 40}, 1))), "calm");
    const Value wild = named(scaled(relu(matmul(calm, weights({40, 40}, 2))), 300), "wild");
    const Value runs = trace.read_state("runs", Tensor(DType::Int32, {}));
    trace.write_state("runs", map(runs, [](const Expr& e) { return e + 1; }));
    return Values{named(matmul(wild, weights({40, 40}, 3)), "last"), runs};
  };
  Executor narrow(device, network, {.target = target, .poison = true, .floats = DType::Float16});
  const testing::LogCapture log;
  Tensor input = random_tensor({5, 40}, 1);
  Executor wide = executor(network);
  EXPECT_LT(testing::relative_error(narrow.run(std::array{input})[0], wide.run(std::array{input})[0]), 2e-3);
  EXPECT_THAT(log.lines, ElementsAre());

  input.set_real(170, 900);
  const Tensor want = wide.run(std::array{input})[0];
  for (const int run : {1, 2}) {
    const std::vector<Tensor> got = narrow.run(std::array{input});
    EXPECT_LT(testing::relative_error(got[0], want), 2e-3);
    EXPECT_EQ(got[1].integer(0), run);
  }
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("layer 'wild' are beyond the range of float16")));
}

TEST_P(OnDevice, AnUnderflowIsRepairedAsAnOverflowIs) {
  for (const double size : {1e-7, 1e-9}) {
    const ir::Lowering network = [=](ir::Trace& trace) {
      const Value faint = named(scaled(relu(matmul(trace.inputs()[0], weights({40, 40}, 1))), size), "faint");
      return Values{named(matmul(faint, weights({40, 40}, 2)), "last")};
    };
    Executor narrow(device, network, {.target = target, .poison = true, .floats = DType::Float16});
    const testing::LogCapture log;
    expect_reference(narrow, network, {random_tensor({5, 40}, 1)}, 2e-3);
    EXPECT_THAT(log.lines, ElementsAre(HasSubstr("layer 'faint' are beyond the range of float16")));
  }
}

TEST_P(OnDevice, WeightsBeyondFloat16KeepTheirBits) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value large = named(matmul(trace.inputs()[0], scaled(weights({40, 40}, 1), 1e7)), "large");
    return Values{named(matmul(large, scaled(weights({40, 40}, 2), 1e-8)), "small")};
  };
  Executor narrow(device, network, {.target = target, .floats = DType::Float16});
  const testing::LogCapture log;
  expect_reference(narrow, network, {random_tensor({3, 40}, 1)}, 1e-5);
  EXPECT_EQ(log.lines.size(), 1);
}

TEST_P(OnDevice, BFloat16SparesScoresSmallLayersAndTheFirstFilters) {
  const auto offset = [](const Value& x, double by) { return map(x, [=](const Expr& e) { return e + by; }); };
  const std::vector inputs{random_tensor({3, 131}, 1)};
  const auto expect_exact = [&](const ir::Lowering& network) {
    Executor narrow(device, network, {.target = target, .floats = DType::BFloat16});
    expect_reference(narrow, network, inputs, 1e-4);
  };
  expect_exact([&](ir::Trace& trace) {
    return Values{softmax(offset(matmul(trace.inputs()[0], weights({131, 137})), 50), {-1})};
  });
  // The first product is an output, so no activation is rounded.
  expect_exact([](ir::Trace& trace) {
    const Value first = matmul(trace.inputs()[0], weights({131, 127}));
    return Values{first, matmul(first, weights({127, 113}))};
  });
}

TEST_P(OnDevice, PositionsAndStatisticsAreNeverNarrowed) {
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value x = trace.inputs()[0];
    const Value places = map(x, [](const Expr& e) { return floor(abs(e) * 20000); });
    return Values{gather(weights({20000}), cast(places, DType::Int32), 0), scaled(mean(x, {0}), 3)};
  };
  Executor unfused(device, network, {.target = target, .fuse = false, .floats = DType::BFloat16});
  const std::vector inputs{random_tensor({31, 9}, 1)};
  const std::vector<Tensor> got = unfused.run(inputs), want = executor(network).run(inputs);
  EXPECT_LT(testing::relative_error(got[0], want[0]), 4e-3);
  EXPECT_LT(testing::relative_error(got[1], want[1]), 1e-6);
}

}  // namespace
}  // namespace gingham::runtime
