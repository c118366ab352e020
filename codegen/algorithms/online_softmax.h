#pragma once

#include <limits>
#include "ir/expr.h"

// The online softmax computes softmax(scores) · values a slice of the keys at a time, without holding all the
// scores. Each row carries its peak (the largest score so far), its total weight and its weighted sum of
// values:
//
//     peak' = max(peak, scores of the slice)
//     total' = total · exp(peak - peak') + Σ exp(score - peak')
//     sum' = sum · exp(peak - peak') + Σ exp(score - peak') · value
//
// These are its formulas. cpu/attention.cpp keeps the state in local memory, and gpu/lower_attention.cpp in
// registers.

namespace gingham::codegen::online_softmax {

/// Below every score but finite, so that a key at minus infinity gets the weight 0 rather than NaN even while
/// no other key has been seen.
constexpr double kFirstPeak = std::numeric_limits<float>::lowest();

/// The score of a key, which is minus infinity for the keys that pad the last slice.
inline ir::Expr padded_score(const ir::Expr& exists, const ir::Expr& score) {
  return select(exists, score, ir::lowest(DType::Float32));
}

/// One slice's step, from the peak before it to the peak after it.
struct Step {
  ir::Expr before, after;

  /// The factor that brings the sums over earlier slices to the new peak.
  ir::Expr rescaling() const { return weight(before); }
  ir::Expr weight(const ir::Expr& score) const { return exp(score - after); }
};

/// The result, from a weighted sum and the reciprocal of the total weight. The total is at least 1, unless
/// all scores are minus infinity or one is NaN; with `zero_for_nan`, such a row gives zeros.
inline ir::Expr normalized(const ir::Expr& sum, const ir::Expr& inverse, bool zero_for_nan) {
  return zero_for_nan ? select(inverse <= 2.0, sum * inverse, 0.0) : sum * inverse;
}

}  // namespace gingham::codegen::online_softmax
