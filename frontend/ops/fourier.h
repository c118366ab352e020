#pragma once

#include "frontend/ops/elementwise.h"

namespace gingham::frontend::ops {

/// cos(2π * part / whole), of two Indices. The angle is reduced in integers, which keeps the zeros exact.
Expr cosine_of_turn(DType dtype, const Expr& part, const Expr& whole);

/// Evaluates a formula over axes of fixed sizes into a constant, so that no kernel recomputes its sines for
/// each frame.
Value tabulate(DType dtype, const Axes& axes, const Expr& element);

struct FourierOptions {
  bool inverse = false;
  /// The spectrum has only the frequencies up to length / 2. The inverse then gives a real signal.
  bool one_sided = false;
};

/// The discrete Fourier transform along `axis`, in n log n time for any length. The signal is cut or padded
/// with zeros to `length`. The last axis of `x` and of the result holds the real part, and the imaginary one
/// if there is any.
Value fourier(const Value& x, int axis, const Expr& length, const FourierOptions& options = {});

}  // namespace gingham::frontend::ops
