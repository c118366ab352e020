#pragma once

#include "codegen/memory/layouts.h"

// Winograd's inner product of 1968 trades a multiplication for two additions:
//
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once a row and once a column. A core with as many adders as multipliers keeps
// both busy by taking the depth in threes: one such pair, and one plain product.
//
// The additions lose digits unless a and b are of one size. So rows of a, and rows and columns of b, are
// scaled by powers of two, which is exact.

namespace gingham::codegen {

/// The pair is the first two of each three.
constexpr int64_t kPairStep = 3;

/// The time of a paired step as a share of three plain ones, and the cycles that scaling a row of the left
/// operand takes: once, and for each of its vectors.
constexpr double kPairedShare = 0.73, kCyclesToScaleRow = 50, kCyclesToScaleVector = 4;

/// Where pairs should pay and the weights allow them, scales a contraction's weights to one size and sets its
/// `column_pairs`. The stage computes what it did before. The number of rows has no say, so that all batch
/// sizes share their weights.
void balance_weights(Stage& stage, const Context& context);

/// Rows made ready for pairs, from `source[row, depth]`: `scaled` has its largest element in [1, 2), `scale`
/// undoes that, and `pairs` is the sum of a0 a1. They are indexed by `place` and the row.
struct ScaledRows {
  Value scaled, scale, pairs;

  Stage stage(const Value& source, const Expr& place, const Context& context) const;
};

}  // namespace gingham::codegen
