#pragma once

#include "frontend/ops/elementwise.h"

// Operations that move elements and compute nothing.

namespace gingham::frontend::ops {

/// One size may be -1, and is then inferred.
Value reshape(const Value& x, Dims shape);
/// Axis i of the result is axis `order[i]` of `x`.
Value transpose(const Value& x, const std::vector<int>& order);
Value move_axis(const Value& x, int from, int to);
inline Value to_channels_last(const Value& x) { return move_axis(x, 1, -1); }
inline Value to_channels_first(const Value& x) { return move_axis(x, -1, 1); }
/// Adds axes of size 1 at these places of the result.
Value unsqueeze(const Value& x, const std::vector<int>& axes);
/// Drops these axes, which must have size 1.
Value squeeze(const Value& x, const std::vector<int>& axes);
/// Drops every axis of size 1.
Value squeeze(const Value& x);

/// `count` elements along an axis, from `start` in steps of `step`. What lies outside `x` is zero.
Value narrow(const Value& x, int axis, const Expr& start, const Expr& count, int64_t step = 1);
/// Python's `start:stop:step` along an axis: negative bounds count from the end, and all are clipped.
Value slice(const Value& x, int axis, const std::optional<Expr>& start, const std::optional<Expr>& stop,
            int64_t step = 1);
/// The elements at `index` along an axis, without that axis.
Value take(const Value& x, int axis, const Expr& index);
Value flip(const Value& x, int axis);
/// Parts of these sizes, which must add up to the axis.
Values split(const Value& x, int axis, const Dims& sizes);
/// `parts` equal parts.
Values split_evenly(const Value& x, int axis, int parts);

Value concat(const Values& parts, int axis);
Value stack(const Values& parts, int axis);
/// Repeats the whole tensor, as NumPy's `tile`, with one count for each axis.
Value tile(const Value& x, const Dims& repeats);
/// Repeats each element, as NumPy's `repeat`.
Value repeat(const Value& x, int axis, const Expr& count);

/// As NumPy's `pad`: Reflect does not repeat the edge, and Symmetric does.
enum class PadMode { Constant, Edge, Reflect, Symmetric, Wrap };
/// The position in [0, size) that stands for `index`. Constant leaves it as it is.
Expr fold_index(const Expr& index, const Expr& size, PadMode mode);
/// One amount for each axis; a negative one crops. `fill` is converted to the type of `x`.
Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode = PadMode::Constant,
          const Expr& fill = 0);

/// An integer element as a position in an axis of that size: a negative one counts from the end.
Expr wrap_index(const Expr& index, const Expr& size);
/// Integers as they are, and anything else as Int32.
inline Value as_indices(const Value& x) {
  return is_float(x.dtype()) || x.dtype() == DType::Bool ? cast(x, DType::Int32) : x;
}
/// What an index that is out of range does. A check costs a small kernel.
enum class Bounds {
  /// It reads zero.
  Unchecked,
  /// It fails the run, unless its result is discarded.
  Checked,
  /// Like Checked, and a negative index fails too.
  CheckedFromZero,
};
/// The checks for an integer element that wrap_index() turns into a position.
ir::IndexChecks check_index(const Expr& index, const Expr& size, Bounds bounds = Bounds::Checked);
/// NumPy's `take` and `take_along_axis`. Indices are integers.
Value gather(const Value& x, const Value& indices, int axis, Bounds bounds = Bounds::Unchecked);
Value gather_elements(const Value& x, const Value& indices, int axis, Bounds bounds = Bounds::Unchecked);

}  // namespace gingham::frontend::ops
