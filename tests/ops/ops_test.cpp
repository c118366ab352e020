#include <gingham/error.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "frontend/ops/attention.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/recurrent.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/resize.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "ir/reference.h"
#include "testing/tensors.h"

namespace gingham::frontend::ops {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Value given(const Shape& shape, const std::vector<float>& values) {
  return ir::constant(Tensor(shape, values));
}
Value random(const Shape& shape, unsigned seed) { return ir::constant(testing::random_tensor(shape, seed)); }
Tensor evaluated(const Value& x) { return ir::evaluate({{}, {x}}, {})[0]; }

std::vector<float> elements(const Value& x) {
  const Tensor tensor = evaluated(cast(x, DType::Float32));
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

double dot(const Value& a, const Value& b) {
  return evaluated(reduce(multiply(a, b), Reducer::Sum, axis_range(0, a.rank()))).real(0);
}

TEST(Ops, AnAngleFollowsTheSignsOfZeros) {
  const Value angles = zip(given({4}, {0.F, -0.F, 0.F, -1}), given({4}, {-1, -1, -0.F, -0.F}), atan2);
  constexpr float kPi = std::numbers::pi_v<float>;
  EXPECT_THAT(elements(angles), ElementsAre(kPi, -kPi, kPi, -kPi / 2));
}

TEST(Ops, ScalarFunctionsMatchTheCLibrary) {
  const std::vector<std::pair<Activation, double (*)(double)>> pairs{
      {expm1, std::expm1}, {log1p, std::log1p}, {tan, std::tan},   {asin, std::asin},
      {acos, std::acos},   {sinh, std::sinh},   {cosh, std::cosh}, {asinh, std::asinh},
      {acosh, std::acosh}, {atanh, std::atanh}};
  for (size_t i = 0; i < pairs.size(); ++i) {
    for (const double x : {-30.0, -1.0, -0.3, -1e-12, 0.0, 1e-6, 0.9, 1.0, 2.5, 80.0}) {
      const double got = pairs[i].first(Expr::real(DType::Float64, x))->value.real, want = pairs[i].second(x);
      const double slack = std::isfinite(want) ? std::abs(want) * 1e-9 : 0;
      EXPECT_THAT(got, ::testing::NanSensitiveDoubleNear(want, slack)) << "function " << i << " of " << x;
    }
  }
}

TEST(Ops, IntegerDivisionAndPowers) {
  const auto number = [](int value) { return Expr::integer(DType::Int32, value); };
  EXPECT_TRUE(truncated_div(number(-7), number(2)).is(-3));
  EXPECT_TRUE(truncated_mod(number(-7), number(2)).is(-1));
  EXPECT_TRUE(floored_mod(-7.5, 2.0).is(0.5));
  EXPECT_TRUE(power(number(-3), number(19)).is(-1162261467));
  EXPECT_TRUE(power(number(-1), number(-101)).is(-1));
}

TEST(Ops, SlicesFollowPython) {
  const Value x = given({5}, {0, 1, 2, 3, 4});
  EXPECT_THAT(elements(slice(x, 0, -2, {})), ElementsAre(3, 4));
  EXPECT_THAT(elements(slice(x, 0, {}, {}, -2)), ElementsAre(4, 2, 0));
  EXPECT_THAT(elements(slice(x, 0, INT64_MAX, INT64_MIN, -3)), ElementsAre(4, 1));
  EXPECT_THAT(elements(slice(x, 0, 4, 2)), ElementsAre());
}

TEST(Ops, PaddingFollowsNumPyBeyondOnePeriod) {
  const auto padded = [](PadMode mode) { return elements(pad(given({3}, {1, 2, 3}), {4}, {1}, mode, 9)); };
  EXPECT_THAT(padded(PadMode::Constant), ElementsAre(9, 9, 9, 9, 1, 2, 3, 9));
  EXPECT_THAT(padded(PadMode::Edge), ElementsAre(1, 1, 1, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded(PadMode::Reflect), ElementsAre(1, 2, 3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded(PadMode::Symmetric), ElementsAre(3, 3, 2, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded(PadMode::Wrap), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
}

TEST(Ops, AReshapeKeepsTheOrderOfElements) {
  const Value x = random({2, 6, 1, 5}, 1);
  for (const Dims& shape : {Dims{-1}, Dims{4, 3, 5}, Dims{1, 2, 5, 6, 1}, Dims{5, 2, -1}}) {
    EXPECT_EQ(elements(reshape(x, shape)), elements(x));
  }
}

TEST(Ops, ATransposedConvolutionIsTheAdjointOfAConvolution) {
  for (const Sliding& sliding :
       {Sliding{{2, 3}, {1, 2}, Padding::Explicit, {1, 0}, {1, 2}}, Sliding{{1, 1}, {2, 1}}}) {
    const Value x = random({2, 7, 9, 4}, 1), kernel = random({3, 3, 2, 6}, 2);
    const Value y = convolve(x, kernel, sliding, 2), probe = random(ir::fixed(y.shape()), 3);
    EXPECT_NEAR(dot(y, probe), dot(x, convolve_transposed(probe, kernel, sliding, 2)), 1e-4);
  }
}

TEST(Ops, PoolingLeavesOutThePadding) {
  const Value x = given({1, 3, 1}, {-2, -4, -6});
  const Sliding same{.strides = {2}, .padding = Padding::SameUpper};
  EXPECT_THAT(elements(max_pool(x, {2}, same)), ElementsAre(-2, -6));
  EXPECT_THAT(elements(average_pool(x, {2}, same)), ElementsAre(-3, -6));
  EXPECT_THAT(elements(average_pool(x, {2}, same, true)), ElementsAre(-3, -3));
  EXPECT_THAT(elements(average_pool(x, {2}, {.strides = {2}, .ceil_mode = true}, true)), ElementsAre(-3, -6));
}

TEST(Ops, ResizingPlacesItsSamples) {
  const Value x = given({2}, {0, 12});
  EXPECT_THAT(elements(resize(x, {{0, 4}}, {Interpolation::Linear})), ElementsAre(0, 3, 9, 12));
  EXPECT_THAT(elements(resize(x, {{0, 4}}, {Interpolation::Linear, Coordinates::AlignCorners})),
              ElementsAre(0, 4, 8, 12));
  EXPECT_THAT(elements(resize(x, {{0, 3}}, {Interpolation::Area})), ElementsAre(0, 6, 12));
  EXPECT_THAT(elements(resize(x, {{0, 3}}, {})), ElementsAre(0, 0, 12));
}

TEST(Ops, EinsumTakesDiagonalsAndChains) {
  const Value a = random({3, 3}, 1), b = random({3, 4}, 2), c = random({4, 2}, 3);
  EXPECT_THAT(elements(einsum("ii", {given({2, 2}, {1, 2, 3, 4})})), ElementsAre(5));
  EXPECT_EQ(elements(einsum("...j, jk, kl", {a, b, c})), elements(matmul(matmul(a, b), c)));
}

TEST(Ops, AQueryWithNoKeysAttendsToNothing) {
  const Value x = given({1, 1, 2, 1}, {3, 5});
  const AttentionOptions options{.mask = causal_mask(2, 2, -1), .zero_masked_rows = true};
  EXPECT_THAT(elements(attend(x, x, x, options).output), ElementsAre(0, 3));
}

TEST(Ops, StatesPassThroughMaskedSteps) {
  const Cell total = [](const Value& input, const Values& states) { return Values{add(input, states[0])}; };
  const Value x = given({1, 4, 1}, {1, 2, 4, 8}), start = given({1, 1}, {100});
  const Value mask = cast(given({1, 4}, {0, 1, 0, 1}), DType::Bool);
  EXPECT_THAT(elements(recur(x, {start}, total, {.mask = mask}).outputs), ElementsAre(0, 102, 102, 110));
  const Recurrence backwards = recur(x, {start}, total, {true, mask, true});
  EXPECT_THAT(elements(backwards.outputs), ElementsAre(0, 110, 0, 108));
  EXPECT_THAT(elements(backwards.states[0]), ElementsAre(110));
}

TEST(Ops, ErrorsGiveTheShapes) {
  const Value a = random({2, 3}, 1), b = random({4}, 2);
  EXPECT_THAT([&] { add(a, b); }, ThrowsMessage<Error>(HasSubstr("2x3 and 4 do not broadcast")));
  EXPECT_THAT([&] { matmul(a, b); }, ThrowsMessage<Error>(HasSubstr("2x3 and 4")));
  EXPECT_THAT([&] { reshape(a, ir::to_dims({4, -1})); },
              ThrowsMessage<Error>(HasSubstr("cannot reshape 2x3 to 4x-1")));
}

}  // namespace
}  // namespace gingham::frontend::ops
