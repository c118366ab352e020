// A rewrite may change the last digits of a result, but not whether it is zero, finite, whole or negative.

#include <algorithm>
#include <cmath>

#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "on_device.h"

namespace gingham::runtime {
namespace {

const Sliding kSame{.padding = Padding::SameUpper};

Tensor mapped(Tensor tensor, const std::function<double(int64_t position, double element)>& function) {
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, function(i, tensor.real(i)));
  return tensor;
}

Tensor filled(const Shape& shape, double value) {
  return mapped(Tensor(DType::Float32, shape), [=](int64_t, double) { return value; });
}

/// 22x22 pixels of 16 channels, which are zero in a square that no tile lines up with.
Tensor with_hole(const Tensor& picture) {
  return mapped(picture, [](int64_t i, double x) {
    const int64_t row = i / 16 / 22, column = i / 16 % 22;
    return row > 4 && row < 14 && column > 2 && column < 16 ? 0 : x;
  });
}

/// Each element must be right by itself: zeros exactly, and the others relative to the typical element.
void expect_each_element(Executor& executor, const ir::Lowering& lowering, const Tensor& input) {
  const std::vector inputs{input};
  ir::Trace trace(inputs);
  const Tensor want = ir::evaluate(trace.graph(lowering(trace)), inputs)[0], got = executor.run(inputs)[0];
  int wrong = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = got.real(i), b = want.real(i);
    const bool same = a == b || (std::isnan(a) && std::isnan(b));
    wrong += same || (b != 0 && std::abs(a - b) <= 1e-4 * (1 + std::abs(b))) ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0);
}

bool uses_winograd(const ir::Target& target, const ir::Lowering& lowering, const Shape& shape) {
  ir::Trace trace({Tensor(DType::Float32, shape)});
  return !codegen::compile(trace.graph(lowering(trace)), target).range_checks.empty();
}

TEST(Winograd, IsKeptOnlyWhereNothingAmplifiesItsRounding) {
  ir::Target target{.family = ir::find_family("cpu-avx2")};
  target.limits.bindings = 32;
  const auto is_kept = [&](const std::function<Value(const Value&)>& tail, const Tensor& kernel) {
    return uses_winograd(target,
                         [&](ir::Trace& trace) {
                           return Values{tail(convolve(trace.inputs()[0], ir::constant(kernel), kSame))};
                         },
                         {1, 22, 22, 16});
  };
  const Tensor trained = random_tensor({3, 3, 16, 16}, 1);
  const auto mix = [](const Value& x) { return matmul(x, weights({16, 16})); };
  const auto biased = [](const Value& x) { return add_bias(x, weights({16})); };
  const auto then = [&](const Activation& function) {
    return [=](const Value& x) { return mix(map(x, function)); };
  };
  const auto is_zero = [](const Value& x) { return map(x, [](const Expr& e) { return eq(e, 0); }); };

  for (const Activation& smooth : std::vector<Activation>{frontend::ops::relu, gelu, mish, swish, hard_swish,
                                                          [](const Expr& e) { return elu(e); },
                                                          [](const Expr& e) { return leaky_relu(e, 0.1); }})
    EXPECT_TRUE(is_kept(then(smooth), trained));
  EXPECT_TRUE(is_kept(biased, trained));
  EXPECT_TRUE(is_kept([&](const Value& x) { return mix(layer_norm(x, {-1}, {}, {}, 1e-5)); }, trained));
  EXPECT_TRUE(is_kept([&](const Value& x) { return softmax(mix(x), {-1}); }, trained));
  EXPECT_TRUE(is_kept([&](const Value& x) { return is_zero(mix(biased(x))); }, trained));

  for (const Activation& abrupt : std::vector<Activation>{
           ir::floor, ir::sqrt, ir::log, sign, [](const Expr& e) { return 1 / (e + 1e-8); },
           [](const Expr& e) { return select(e > 0, e, 1.0); }})
    EXPECT_FALSE(is_kept(then(abrupt), trained));
  EXPECT_FALSE(is_kept(relu, trained));
  EXPECT_FALSE(is_kept([&](const Value& x) { return map(map(x, sigmoid), ir::round_even); }, trained));
  EXPECT_FALSE(is_kept([&](const Value& x) { return is_zero(mix(x)); }, trained));
  EXPECT_FALSE(is_kept([&](const Value& x) { return cast(biased(x), DType::Int32); }, trained));
  EXPECT_FALSE(is_kept(mix, mapped(trained, [](int64_t, double x) { return std::round(x * 3); })));
  EXPECT_FALSE(
      is_kept(mix, mapped(trained, [](int64_t i, double x) { return i % 16 == 5 ? std::abs(x) : x; })));
}

TEST_P(OnDevice, MasksAndCountsOfAConvolutionAreExact) {
  const ir::Lowering holes = [](ir::Trace& trace) {
    const Value counts = convolve(trace.inputs()[0], ir::constant(filled({3, 3, 16, 16}, 1)), kSame);
    return Values{
        map(counts, [](const Expr& e) { return select(eq(e, 0) | eq(e, 3), 1.0, 144 / (e + 1e-8)); })};
  };
  Executor counting = executor(holes);
  expect_each_element(counting, holes, with_hole(filled({1, 22, 22, 16}, 1)));
  expect_each_element(counting, holes,
                      mapped(random_tensor({1, 22, 22, 16}, 1), [](int64_t, double x) { return x > 0.95; }));
}

TEST_P(OnDevice, AWildValueSpoilsOnlyTheOutputsThatReadIt) {
  // A GPU takes Winograd's algorithm only for wide layers.
  const int64_t channels = target.family.cpu ? 16 : 48;
  const ir::Lowering layer = [&](ir::Trace& trace) {
    const Sliding causal{.before = {2}, .after = {0}};
    return Values{add_bias(convolve(trace.inputs()[0], weights({3, channels, 512}), causal), weights({512}))};
  };
  const Tensor calm = random_tensor({1, 131, channels}, 1);
  if (!uses_winograd(target, layer, calm.shape())) GTEST_SKIP() << "this target always sums directly";
  for (const double wild : {double{NAN}, HUGE_VAL, 1e20, 1e7}) {
    Executor tiled = executor(layer);
    expect_reference(tiled, layer, {calm});
    EXPECT_EQ(tiled.prepare(std::vector{calm}).compilations, 1);
    const auto is_wild = [&](int64_t i) {
      return std::isnan(wild) ? i >= 102 * channels : i == 50 * channels + 3;
    };
    expect_each_element(tiled, layer,
                        mapped(calm, [&](int64_t i, double x) { return is_wild(i) ? wild : x; }));
  }
}

TEST_P(OnDevice, SumsOfNonNegativeTermsAreNotNegative) {
  const Tensor table =
      mapped(random_tensor({331, 523}, 2), [](int64_t, double x) { return std::max(x, 0.); });
  const ir::Lowering product = [&](ir::Trace& trace) {
    return Values{matmul(trace.inputs()[0], ir::constant(table))};
  };
  Executor multiplying = executor(product);
  expect_each_element(multiplying, product, mapped(random_tensor({43, 331}, 1), [](int64_t, double x) {
                        return x > 0.99 ? x : 0;
                      }));
}

TEST_P(OnDevice, AScaleAfterWholeWeightsLeavesTheirZeros) {
  const Tensor steps =
      mapped(random_tensor({7, 8}, 2), [](int64_t i, double) { return i / 8 == 0 ? -6 : 1; });
  const ir::Lowering product = [&](ir::Trace& trace) {
    return Values{multiply(matmul(trace.inputs()[0], ir::constant(steps)), weights({8}))};
  };
  Executor scaled = executor(product);
  expect_each_element(scaled, product, filled({5, 7}, 3));
}

TEST_P(OnDevice, ARowsMaximumDividedByItselfIsOne) {
  const ir::Lowering scaled = [](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{divide(x, reduce(x, Reducer::Max, {1}, true))};
  };
  const Tensor got = executor(scaled).run(std::vector{random_tensor({200, 9}, 1)})[0];
  EXPECT_EQ(std::ranges::count(got.values<float>(), 1.F), 200);
}

TEST_P(OnDevice, ASumSkipsTheProductsThatItsMaskDiscards) {
  const ir::Lowering masked = [](ir::Trace& trace) {
    const Value &x = trace.inputs()[0], kept = map(take(x, 0, 0), [](const Expr& e) { return e > 0; });
    const Value products = multiply(unsqueeze(x, {1}), narrow(x, 0, 1, 4));
    return Values{reduce(where(kept, products, zeros(DType::Float32, {})), Reducer::Sum, {2})};
  };
  Tensor x = random_tensor({9, 13}, 1);
  x.set_real(5, -1);
  x.set_real(2 * 13 + 5, NAN);
  expect_reference(masked, {x});
}

TEST_P(OnDevice, LongSumsAreAccurateWhateverSizesCameFirst) {
  const ir::Lowering means = [](ir::Trace& trace) {
    const Value& x = trace.inputs()[0];
    return Values{mean(x, {0, 1}), divide(x, mean(x, {0, 1}, true))};
  };
  Executor reused = executor(means);
  for (const Shape& shape : {Shape{5, 7, 4}, {6, 9, 4}, {600, 800, 4}, {3, 100000, 4}, {8, 3, 4}})
    expect_reference(reused, means, {filled(shape, 0.7)}, 1e-4);
}

}  // namespace
}  // namespace gingham::runtime
