#pragma once

#include "frontend/ops/elementwise.h"

// Scales, shifts and statistics broadcast against `x` as in NumPy; along() places a vector on another axis
// than the last. A scale or a shift may be absent, and is converted to the type of `x`.

namespace gingham::frontend::ops {

struct Moments {
  /// The reduced axes stay with size 1. Float32 for a 16-bit `x`.
  Value mean, variance;
};
Moments moments(const Value& x, const std::vector<int>& axes);

/// x * scale + shift.
Value affine(const Value& x, const Value& scale, const Value& shift);

Value batch_norm(const Value& x, const Moments& statistics, const Value& scale, const Value& shift,
                 double epsilon);
/// Normalises by the moments over `axes`. Instance normalisation is this over the spatial axes.
Value layer_norm(const Value& x, const std::vector<int>& axes, const Value& scale, const Value& shift,
                 double epsilon);
/// x / sqrt(mean(x²) + epsilon) * scale.
Value rms_norm(const Value& x, const std::vector<int>& axes, const Value& scale, double epsilon);
/// Normalises each group of channels along `axis`, over all axes but the first.
Value group_norm(const Value& x, int axis, const Expr& groups, const Value& scale, const Value& shift,
                 double epsilon);

}  // namespace gingham::frontend::ops
