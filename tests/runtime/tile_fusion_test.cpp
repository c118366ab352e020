// Stages that pass their results on through local memory.

#include <algorithm>
#include <limits>

#include "codegen/cpu/cost_model.h"
#include "codegen/schedule/ranking.h"
#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t tile_fusions(Executor& executor, const std::vector<Tensor>& inputs) {
  return std::ranges::count(executor.prepare(inputs).kernels, "tile-fusion", &KernelReport::kind);
}

std::vector<Tensor> heads(int64_t queries, int64_t keys) {
  return {random_tensor({2, 4, queries, 11}, 1), random_tensor({2, 2, keys, 11}, 2),
          random_tensor({2, 2, keys, 19}, 3)};
}

TEST_P(OnDevice, AttentionHoldsNoScoresAtAnyLength) {
  if (target.family.cpu && !codegen::is_native_cpu(target)) GTEST_SKIP() << "attention is three kernels here";
  const ir::Lowering network = [](ir::Trace& trace) {
    const Values& x = trace.inputs();
    // The first keys are closed, and all keys to the first queries.
    const ir::Axis query{x[0].dim(2)}, key{x[1].dim(2)};
    const Value mask = ir::compute({query, key}, key + query >= x[1].dim(2) + 1);
    return Values{
        attend(x[0], x[1], x[2], {.scale = 9, .mask = mask, .masked = -kInfinity, .zero_masked_rows = true})
            .output};
  };
  Executor changing = executor(network);
  for (const auto& [queries, keys] : {std::pair{37, 293}, {53, 41}, {3, 2}, {101, 131}}) {
    expect_reference(changing, network, heads(queries, keys));
    EXPECT_EQ(tile_fusions(changing, heads(queries, keys)), 1);
  }
  // A driver that limits loops takes so long a softmax in several kernels.
  if (target.limits.loop_iterations > 0) return;
  EXPECT_LT(changing.prepare(heads(2000, 2000)).activation_bytes, 2000 * 2000 * 8);
}

TEST_P(OnDevice, AttentionOffersItsTilesToTheTuner) {
  if (target.family.cpu) GTEST_SKIP() << "only a GPU's attention has one schedule";
  const ir::Lowering network = [](ir::Trace& trace) {
    const Values& x = trace.inputs();
    return Values{attend(x[0], x[1], x[2], {.scale = 0.3}).output};
  };
  const std::vector<Tensor> inputs = heads(37, 67);
  const auto choices = std::make_shared<codegen::ScheduleChoices>();
  choices->launches.emplace();
  Executor(device, network, {.target = target, .choices = choices}).prepare(inputs);
  const codegen::ScheduleChoices::Offer offer = choices->launches->back().at(0);
  ASSERT_GE(offer.candidates.size(), 2);

  choices->wanted[offer.key] = offer.candidates.back();
  Executor tuned(device, network, {.target = target, .choices = choices});
  EXPECT_EQ(tuned.prepare(inputs).kernels.back().schedule, offer.candidates.back());
  expect_reference(tuned, network, inputs);
}

TEST_P(OnDevice, AttentionKeepsWhatFollowsItsSoftmax) {
  if (target.family.cpu && !codegen::is_native_cpu(target)) GTEST_SKIP() << "attention is three kernels here";
  const ir::Lowering network = [](ir::Trace& trace) {
    const Value &x = trace.inputs()[0], open = causal_mask(43, 43, -2), zero = zeros(DType::Float32, {});
    const auto softened = [&](double scale) {
      const Value scores = map(matmul(x, transpose(x, {0, 2, 1})), [&](const Expr& e) { return e * scale; });
      return softmax(where(open, scores, full(DType::Float32, {}, -kInfinity)), {-1});
    };
    const Value unknown = softened(1), cleaned = where(map(unknown, ir::is_nan), zero, unknown);
    const Value other = softmax(matmul(x, weights({17, 43})), {-1});
    return Values{matmul(cleaned, x), matmul(where(open, other, zero), x)};
  };
  const std::vector inputs{random_tensor({3, 43, 17}, 1)};
  Executor fused = executor(network);
  expect_reference(fused, network, inputs);
  EXPECT_EQ(tile_fusions(fused, inputs), 2);
}

TEST_P(OnDevice, NeighbouringLayersRunInBands) {
  if (!codegen::is_native_cpu(target)) GTEST_SKIP() << "only native CPU kernels run in bands";
  target.family.l2_bytes = 256 << 10;
  target.family.compute_units = 1;
  const auto check = [&](const Shape& shape, const std::function<Value(const Value&)>& layers) {
    const ir::Lowering network = [&](ir::Trace& trace) { return Values{layers(trace.inputs()[0])}; };
    const std::vector inputs{random_tensor(shape, 1)};
    Executor banded = executor(network);
    expect_reference(banded, network, inputs);
    EXPECT_EQ(tile_fusions(banded, inputs), 1);
  };
  const auto widened = [](const Value& x) {
    return relu(add_bias(convolve(x, weights({1, 1, 3, 37}), {}), weights({37})));
  };
  check({2, 97, 31, 3}, [&](const Value& x) {
    const Value mixed =
        convolve_depthwise(widened(x), weights({3, 3, 37, 1}), {.padding = Padding::SameUpper});
    return convolve(relu(mixed), weights({1, 1, 37, 3}), {});
  });
  check({1, 151, 29, 3}, [&](const Value& x) {
    return max_pool(widened(x), {3, 3}, {.strides = {2, 2}, .padding = Padding::SameUpper});
  });
}

}  // namespace
}  // namespace gingham::runtime
