#include "frontend/ops/shape.h"

#include <algorithm>

#include "support/fail.h"
#include "support/limits.h"

namespace gingham::frontend::ops {
namespace {

using ir::holds;

/// A view in which `axis` has `size` elements, each read from the position that `source` gives.
Value remap(const Value& x, int axis, const Expr& size, const Activation& source) {
  axis = normalize_axis(axis, x.rank());
  Dims shape = x.shape();
  shape[axis] = size;
  const Axes axes = ir::axes_for(shape);
  Dims index = ir::position(axes);
  index[axis] = source(axes[axis]);
  return ir::compute(axes, x.at(index));
}

/// The size that makes `known` hold as many elements as `shape`. Equal sizes cancel first, which keeps a
/// quotient of symbols simple.
Expr missing_size(Dims shape, const Dims& known) {
  Expr divisor = 1;
  for (const Expr& size : known) {
    if (auto same = std::ranges::find(shape, size); same != shape.end()) {
      shape.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  return ir::product(shape) / divisor;
}

/// The position in `from` of the element at `axes`. Runs of axes with equal products are converted apart, so
/// that an axis which a reshape leaves alone keeps a plain index.
Dims reshaped_index(const Axes& axes, const Dims& from) {
  Dims index(from.size(), 0);
  size_t source = 0, target = 0;
  while (true) {
    while (source < from.size() && from[source].is(1)) ++source;
    while (target < axes.size() && axes[target].extent().is(1)) ++target;
    if (source == from.size() || target == axes.size()) return index;
    const size_t first = source;
    Dims sources{from[source++]};
    Axes targets{axes[target++]};
    while (source < from.size() || target < axes.size()) {
      const Expr have = ir::product(sources), want = ir::product(ir::extents(targets));
      if (ir::size_hint(have) == ir::size_hint(want) && holds(eq(have, want))) break;
      if (target == axes.size() || (source < from.size() && ir::size_hint(have) < ir::size_hint(want))) {
        sources.push_back(from[source++]);
      } else {
        targets.push_back(axes[target++]);
      }
    }
    const Expr offset = ir::flatten_index(ir::position(targets), ir::extents(targets));
    std::ranges::copy(ir::unflatten_index(offset, sources), index.begin() + static_cast<ptrdiff_t>(first));
  }
}

/// A bound of a slice, within [low, high].
Expr clip_bound(const Expr& bound, const Expr& size, const Expr& low, const Expr& high) {
  // Writers spell "to the end" with the largest integer, which must not overflow in a sum.
  if (const auto value = bound.as_integer()) {
    if (*value > ir::Symbols::kLargest) return high;
    if (*value < -ir::Symbols::kLargest) return low;
  }
  Expr place = holds(bound < 0) ? bound + size : bound;
  if (holds(place < low)) return low;
  return holds(place > high) ? high : place;
}

/// Chooses among parts [first, end) by halves. `starts` has the place of each along the axis.
Expr choose_part(const Values& parts, const Dims& starts, Dims index, int axis, size_t first, size_t end) {
  if (end - first == 1) {
    index[axis] = index[axis] - starts[first];
    return parts[first].at(index);
  }
  const size_t middle = (first + end) / 2;
  return select(index[axis] < starts[middle], choose_part(parts, starts, index, axis, first, middle),
                choose_part(parts, starts, index, axis, middle, end));
}

void require_integers(const Value& indices) {
  if (is_float(indices.dtype())) fail("indices must be integers, but are {}", name(indices.dtype()));
}

}  // namespace

Value reshape(const Value& x, Dims shape) {
  const Dims asked = shape;
  const auto refuse = [&] { fail("cannot reshape {} to {}", describe(x.shape()), describe(asked)); };
  if (auto free = std::ranges::find(shape, Expr(-1)); free != shape.end()) {
    Dims known = shape;
    known.erase(known.begin() + (free - shape.begin()));
    for (const Expr& size : known) {
      if (holds(size <= 0)) refuse();
    }
    *free = missing_size(x.shape(), known);
  }
  if (shape == x.shape()) return x;
  for (const Expr& size : shape) {
    if (holds(size < 0)) refuse();
  }
  if (!holds(eq(ir::product(shape), ir::product(x.shape())))) refuse();
  if (std::ranges::any_of(shape, [](const Expr& size) { return holds(eq(size, 0)); })) {
    return zeros(x.dtype(), shape);
  }
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, x.at(reshaped_index(axes, x.shape())));
}

Value transpose(const Value& x, const std::vector<int>& order) {
  if (order.size() != x.rank()) {
    fail("the permutation has {} axes, but the input has the shape {}", order.size(), describe(x.shape()));
  }
  const std::vector<int> sources = normalize_axes(order, x.rank());
  if (std::ranges::is_sorted(sources)) return x;
  const Axes own = ir::axes_for(x.shape());
  Axes axes;
  for (int source : sources) axes.push_back(own[source]);
  return ir::compute(axes, x.at(ir::position(own)));
}

Value move_axis(const Value& x, int from, int to) {
  from = normalize_axis(from, x.rank());
  std::vector<int> order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value unsqueeze(const Value& x, const std::vector<int>& axes) {
  std::vector<int> places = normalize_axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(places);
  Dims shape = x.shape();
  for (int place : places) shape.insert(shape.begin() + place, 1);
  return reshape(x, shape);
}

Value squeeze(const Value& x, const std::vector<int>& axes) {
  std::vector<int> places = normalize_axes(axes, x.rank());
  std::ranges::sort(places, std::greater<>());
  Value result = x;
  for (int place : places) {
    if (!holds(eq(x.dim(place), 1))) {
      fail("axis {} of the shape {} cannot be squeezed: its size is not 1", place, describe(x.shape()));
    }
    result = take(result, place, 0);
  }
  return result;
}

Value squeeze(const Value& x) {
  std::vector<int> axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](int axis) { return !holds(eq(x.dim(axis), 1)); });
  return squeeze(x, axes);
}

Value narrow(const Value& x, int axis, const Expr& start, const Expr& count, int64_t step) {
  if (start.is(0) && step == 1 && count == x.dim(axis)) return x;
  if (holds(count < 0))
    fail("cannot take {} elements of the shape {}", ir::size_hint(count), describe(x.shape()));
  return remap(x, axis, count, [&](const Expr& i) { return start + i * step; });
}

Value slice(const Value& x, int axis, const std::optional<Expr>& start, const std::optional<Expr>& stop,
            int64_t step) {
  if (step == 0) fail("the step of a slice cannot be 0");
  step = std::clamp(step, -ir::Symbols::kLargest, ir::Symbols::kLargest);
  const Expr size = x.dim(axis);
  const bool forward = step > 0;
  const Expr low = forward ? 0 : -1, high = size + low;
  const Expr first = start ? clip_bound(*start, size, low, high) : (forward ? low : high);
  const Expr end = stop ? clip_bound(*stop, size, low, high) : (forward ? high : low);
  const Expr span = forward ? end - first : first - end;
  return narrow(x, axis, first, holds(span < 0) ? Expr(0) : ir::ceil_div(span, std::abs(step)), step);
}

Value take(const Value& x, int axis, const Expr& index) {
  axis = normalize_axis(axis, x.rank());
  Axes axes = ir::axes_for(x.shape());
  Dims source = ir::position(axes);
  source[axis] = index;
  axes.erase(axes.begin() + axis);
  return ir::compute(axes, x.at(source));
}

Value flip(const Value& x, int axis) { return narrow(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Values split(const Value& x, int axis, const Dims& sizes) {
  Values parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start = start + size;
  }
  if (!holds(eq(start, x.dim(axis)))) {
    fail("the parts add up to {}, but axis {} has {} elements", ir::size_hint(start), axis,
         ir::size_hint(x.dim(axis)));
  }
  return parts;
}

Values split_evenly(const Value& x, int axis, int parts) {
  if (parts < 1 || !holds(eq(x.dim(axis) % parts, 0))) {
    fail("axis {} of the shape {} does not split into {} equal parts", axis, describe(x.shape()), parts);
  }
  check_node_count(parts);
  return split(x, axis, Dims(parts, x.dim(axis) / parts));
}

Value concat(const Values& parts, int axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  axis = normalize_axis(axis, parts[0].rank());
  Dims shape = parts[0].shape(), starts;
  Values filled;
  Expr total = 0;
  for (const Value& piece : parts) {
    require_same_type(parts[0], piece);
    if (piece.rank() == shape.size()) shape[axis] = piece.dim(axis);
    if (!same_shape(piece.shape(), shape)) {
      fail("cannot concatenate the shapes {} and {} along axis {}", describe(parts[0].shape()),
           describe(piece.shape()), axis);
    }
    if (piece.dim(axis).is(0)) continue;
    filled.push_back(piece);
    starts.push_back(total);
    total = total + piece.dim(axis);
  }
  if (filled.size() < 2) return filled.empty() ? parts[0] : filled[0];
  shape[axis] = total;
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, choose_part(filled, starts, ir::position(axes), axis, 0, filled.size()));
}

Value stack(const Values& parts, int axis) {
  Values widened;
  for (const Value& piece : parts) widened.push_back(unsqueeze(piece, {axis}));
  return concat(widened, axis);
}

Value tile(const Value& x, const Dims& repeats) {
  if (repeats.size() != x.rank()) {
    fail("there are {} repeat counts for the shape {}", repeats.size(), describe(x.shape()));
  }
  Value result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (holds(repeats[axis] < 0)) fail("a repeat count is negative");
    if (repeats[axis].is(1)) continue;
    result = remap(result, axis, x.dim(axis) * repeats[axis], [&](const Expr& i) { return i % x.dim(axis); });
  }
  return result;
}

Value repeat(const Value& x, int axis, const Expr& count) {
  if (holds(count < 0)) fail("a repeat count is negative");
  if (count.is(1)) return x;
  return remap(x, axis, x.dim(axis) * count, [&](const Expr& i) { return i / count; });
}

Expr fold_index(const Expr& index, const Expr& size, PadMode mode) {
  switch (mode) {
    case PadMode::Edge: return clamp(index, 0, size - 1);
    case PadMode::Wrap: return index % size;
    case PadMode::Reflect: {
      const Expr period = max(size * 2 - 2, 1);
      return min(index % period, period - index % period);
    }
    case PadMode::Symmetric: return min(index % (size * 2), size * 2 - 1 - index % (size * 2));
    case PadMode::Constant: break;
  }
  return index;
}

Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode, const Expr& fill) {
  if (before.size() != x.rank() || after.size() != x.rank()) {
    fail("the padding is for {} axes, but the input has the shape {}", before.size(), describe(x.shape()));
  }
  Axes axes;
  Dims index;
  Expr within = true;
  bool changed = false;
  for (int i = 0; i < x.rank(); ++i) {
    axes.emplace_back(x.dim(i) + before[i] + after[i]);
    if (holds(axes[i].extent() < 0)) fail("axis {} of the shape {} is cropped away", i, describe(x.shape()));
    index.push_back(axes[i] - before[i]);
    if (before[i].is(0) && after[i].is(0)) continue;
    changed = true;
    within = within & ir::inside({index[i]}, {x.dim(i)});
    index[i] = fold_index(index[i], x.dim(i), mode);
  }
  if (!changed) return x;
  if (mode != PadMode::Constant || fill.is(0)) return ir::compute(axes, x.at(index));
  return ir::compute(axes, select(within, x.at(index), ir::cast(x.dtype(), fill)));
}

Expr wrap_index(const Expr& index, const Expr& size) {
  if (size->range.low > ir::Symbols::kLargest)
    fail("an axis that is indexed by a tensor has {} elements, more than the limit of 2^30 - 1",
         size->range.low);
  const Expr place = ir::cast(DType::Index, index);
  return select(place < 0, place + size, place);
}

ir::IndexChecks check_index(const Expr& index, const Expr& size, Bounds bounds) {
  if (bounds == Bounds::Unchecked) return {};
  return {{ir::cast(DType::Index, index), bounds == Bounds::Checked ? -size : 0, size}};
}

Value gather(const Value& x, const Value& indices, int axis, Bounds bounds) {
  require_integers(indices);
  axis = normalize_axis(axis, x.rank());
  Axes axes = ir::axes_for(x.shape());
  const Axes picks = ir::axes_for(indices.shape());
  Dims index = ir::position(axes);
  const Expr pick = indices.at(ir::position(picks));
  index[axis] = wrap_index(pick, x.dim(axis));
  axes.insert(axes.erase(axes.begin() + axis), picks.begin(), picks.end());
  return ir::compute(axes, x.at(index), check_index(pick, x.dim(axis), bounds));
}

Value gather_elements(const Value& x, const Value& indices, int axis, Bounds bounds) {
  require_integers(indices);
  require_rank(indices, x.rank(), "the indices");
  axis = normalize_axis(axis, x.rank());
  const Axes axes = ir::axes_for(indices.shape());
  Dims index = ir::position(axes);
  const Expr pick = indices.at(index);
  index[axis] = wrap_index(pick, x.dim(axis));
  return ir::compute(axes, x.at(index), check_index(pick, x.dim(axis), bounds));
}

}  // namespace gingham::frontend::ops
