#include "ir/index/algebra.h"

#include <gingham/error.h>
#include <gtest/gtest.h>

#include <random>

#include "ir/index/symbols.h"
#include "ir/transforms/rewrite.h"
#include "support/numbers.h"

namespace gingham::ir {

void PrintTo(const Expr& expr, std::ostream* out) { *out << to_string(expr); }

namespace {

TEST(IndexAlgebra, SumsAreCanonical) {
  const Axis i(10), j(7);
  EXPECT_EQ(i + j * 2 + 3, 3 + j + i + j);
  EXPECT_TRUE((i + j - i - j).is(0));
}

TEST(IndexAlgebra, DivisionUsesRanges) {
  const Axis i(10), j(4), k(3);
  EXPECT_EQ((i * 4 + j) / 4, i + 0);
  EXPECT_EQ((i * 4 + j) % 4, j + 0);
  EXPECT_EQ((i * 4 + j) / 8, i / 2);
  EXPECT_EQ((i * 12 + j * 3 + k) % 6, j % 2 * 3 + k);
  EXPECT_TRUE((Expr(-7) / 2).is(-4));
}

TEST(IndexAlgebra, OverflowIsAnError) {
  const Axis i(10);
  EXPECT_THROW(i * INT64_MAX * 2, Error);
  EXPECT_THROW(i + INT64_MAX + 1, Error);
  EXPECT_THROW((i - INT64_MAX) / 33, Error);
}

TEST(IndexAlgebra, AReshapeAndItsInverseCancel) {
  const Dims shape{5, 7, 3, 4};
  const Axis offset(product(shape));
  EXPECT_EQ(flatten_index(unflatten_index(offset, shape), shape), offset + 0);
  const Axis row(35), column(12);
  EXPECT_EQ(flatten_index(unflatten_index(row * 12 + column, shape), shape), row * 12 + column);
}

TEST(IndexAlgebra, SymbolicReshapesCancel) {
  const auto symbols = std::make_shared<Symbols>();
  const Dims shape{symbols->add(3, 2), symbols->add(5, 2), 12, 64};
  const Axes axes = axes_for(shape);
  EXPECT_EQ(unflatten_index(flatten_index(position(axes), shape), shape), position(axes));
  EXPECT_TRUE(inside(position(axes), shape).is(1));
  const Axis offset(product(shape));
  EXPECT_EQ(flatten_index(unflatten_index(offset, shape), shape), offset + 0);
  EXPECT_EQ(inside(unflatten_index(offset, shape), shape), Expr(true));
}

TEST(IndexAlgebra, AStridedWindowStaysInsideASymbolicSize) {
  const auto symbols = std::make_shared<Symbols>();
  const Expr size = symbols->add(9, 3);
  const Axis out((size - 3) / 2 + 1), tap(3);
  EXPECT_TRUE((out * 2 + tap < size).is(1));
  EXPECT_FALSE((out * 2 + tap + 1 < size).is(1));
}

TEST(Symbols, AnswersBecomeGuards) {
  const auto symbols = std::make_shared<Symbols>();
  const Expr size = symbols->add(12, 2);
  EXPECT_FALSE(holds(eq(size, 1)));
  EXPECT_TRUE(holds(eq(size % 4, 0)));
  EXPECT_TRUE(symbols->admits(std::vector<int64_t>{16}));
  EXPECT_FALSE(symbols->admits(std::vector<int64_t>{15}));
  EXPECT_EQ(fixed(size + 1), 13);
  EXPECT_FALSE(symbols->admits(std::vector<int64_t>{16}));
}

/// An expression beside its value, worked out with plain integers.
struct Sample {
  Expr expr;
  int64_t value;
};

Sample draw(std::mt19937& random, const std::vector<Sample>& leaves, int depth) {
  const auto number = [&](int below) { return static_cast<int64_t>(random() % below); };
  if (depth == 0) return leaves[number(static_cast<int>(leaves.size()))];
  const Sample a = draw(random, leaves, depth - 1), b = draw(random, leaves, static_cast<int>(number(depth)));
  const int64_t k = number(12) + 1;
  const Sample size = number(3) ? Sample{k, k} : Sample{leaves[0].expr * k, leaves[0].value * k};
  switch (number(9)) {
    case 0: return {a.expr + b.expr, a.value + b.value};
    case 1: return {a.expr - b.expr + k, a.value - b.value + k};
    case 2: return {a.expr * size.expr + b.expr, a.value * size.value + b.value};
    case 3: return {a.expr / size.expr, floor_div(a.value, size.value)};
    case 4: return {a.expr % size.expr, floor_mod(a.value, size.value)};
    case 5: return {min(a.expr, b.expr), std::min(a.value, b.value)};
    case 6: return {max(a.expr, b.expr), std::max(a.value, b.value)};
    case 7:
      return {select(a.expr * k + b.expr < size.expr, a.expr, k),
              a.value * k + b.value < size.value ? a.value : k};
    default:
      return {a.expr / size.expr % 3 * size.expr + a.expr % size.expr, floor_mod(a.value, 3 * size.value)};
  }
}

TEST(IndexAlgebra, ASizeChoosesBetweenIntegerLiterals) {
  const Expr size = std::make_shared<Symbols>()->add(5, 2);
  for (const DType type : {DType::Int32, DType::Int64}) {
    const Expr chosen = select(size < 7, Expr::integer(type, 3), Expr::integer(type, 4));
    EXPECT_EQ(chosen.type(), type);
    EXPECT_EQ(size_hint(cast(DType::Index, chosen)), 3);
    EXPECT_EQ(cast(type, select(size < 7, 3, 4)), chosen);
  }
}

TEST(IndexAlgebra, TransposesThatAreReshapedBackDivideIn32Bits) {
  const auto symbols = std::make_shared<Symbols>();
  for (const Dims& shape :
       {Dims{6, 35}, {50'000, 1001}, {symbols->add(50'000, 2), 1001}, {1001, symbols->add(50'000, 2)}}) {
    const Axis place(product(shape));
    Expr index = place;
    for (int round = 0; round < 6; ++round) index = index % shape[0] * shape[1] + index / shape[0];
    for (const Op op : {Op::Div, Op::Mod}) {
      for (const Expr& division : find_all(index, op)) {
        ASSERT_LE(size_hint(substitute(division.arg(0), {place}, {size_hint(place.extent()) - 2})), INT32_MAX)
            << to_string(shape);
      }
    }
  }
}

TEST(IndexAlgebra, SimplificationKeepsValuesAndBounds) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 6000; ++trial) {
    const auto symbols = std::make_shared<Symbols>();
    const int64_t size = 2 + static_cast<int64_t>(random() % 6);
    const Expr symbol = trial % 2 ? symbols->add(size, 2) : size;
    const Axes axes = axes_for({symbol, 4, 13, symbol * 3});
    std::vector<Sample> leaves{{symbol, size}};
    Dims point;
    for (const Axis& axis : axes) {
      leaves.push_back({axis, static_cast<int64_t>(random() % size_hint(axis.extent()))});
      point.emplace_back(leaves.back().value);
    }
    const Sample sample = draw(random, leaves, 4);
    ASSERT_EQ(size_hint(substitute(sample.expr, axes, point)), sample.value)
        << trial << ": " << to_string(sample.expr);
    ASSERT_LE(sample.expr->range.low, sample.value) << to_string(sample.expr);
    ASSERT_GE(sample.expr->range.high, sample.value) << to_string(sample.expr);
  }
}

}  // namespace
}  // namespace gingham::ir
