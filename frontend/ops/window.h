#pragma once

#include "frontend/ops/elementwise.h"

// Convolution and pooling of (batch, space..., channels) tensors, with any number of spatial axes.

namespace gingham::frontend::ops {

enum class Padding {
  /// As `before` and `after` say; without them, Keras's "valid".
  Explicit,
  /// Enough for ceil(size / stride) windows, the odd cell at the end: Keras's "same".
  SameUpper,
  SameLower,
};

/// How a window slides. Each list has one entry for each spatial axis, or is empty for 1, 1, 0 and 0.
struct Sliding {
  std::vector<int64_t> strides, dilations;
  Padding padding = Padding::Explicit;
  Dims before, after;
  /// Keeps a last window that overhangs the padding, if it starts before the input's end.
  bool ceil_mode = false;
};

/// A window along one spatial axis, with its padding worked out.
struct WindowAxis {
  Expr input, size, stride, dilation, before, after, output;

  /// The input position under cell `tap` of window `window`. It may lie in the padding.
  Expr source(const Expr& window, const Expr& tap) const { return window * stride + tap * dilation - before; }
  /// The number of input cells from a window's first cell to its last.
  Expr dilated_size() const { return (size - 1) * dilation + 1; }
};
std::vector<WindowAxis> place_windows(const Dims& space, const Dims& sizes, const Sliding& sliding);

/// `kernel` is (space..., channels / groups, filters).
Value convolve(const Value& x, const Value& kernel, const Sliding& sliding, int64_t groups = 1);
/// `kernel` is (space..., channels, multiplier).
Value convolve_depthwise(const Value& x, const Value& kernel, const Sliding& sliding);

/// `kernel` is (space..., filters / groups, channels). The full result has (size - 1) * stride + the dilated
/// kernel's size cells along an axis; `before` and `after` crop it, and a negative amount extends it with
/// zeros, which is how to add output padding. Same padding gives size * stride cells.
Value convolve_transposed(const Value& x, const Value& kernel, const Sliding& sliding, int64_t groups = 1);

/// Lays blocks, (batch, windows..., cells..., channels), where their windows lie in a space of these sizes,
/// and sums them.
Value overlap_add(const Value& blocks, const std::vector<WindowAxis>& windows, const Dims& space);

/// Padded cells are ignored.
Value max_pool(const Value& x, const Dims& sizes, const Sliding& sliding);
Value sum_pool(const Value& x, const Dims& sizes, const Sliding& sliding);
/// The overhang of `ceil_mode` is never counted.
Value average_pool(const Value& x, const Dims& sizes, const Sliding& sliding, bool count_padding = false);

}  // namespace gingham::frontend::ops
