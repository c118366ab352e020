#include "frontend/ops/window.h"

#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

using ir::holds;

template <typename T>
Expr entry(const std::vector<T>& list, size_t axis, size_t axes, int64_t otherwise, std::string_view what) {
  if (list.empty()) return otherwise;
  if (list.size() != axes) fail("there are {} {} for {} spatial axes", list.size(), what, axes);
  return list[axis];
}

/// Each axis with the explicit padding, and without its output size.
std::vector<WindowAxis> read_sliding(const Dims& space, const Dims& sizes, const Sliding& sliding) {
  const size_t count = space.size();
  if (sizes.size() != count)
    fail("the window has {} axes, but the input {} spatial ones", sizes.size(), count);
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    axes.push_back({space[i], sizes[i], entry(sliding.strides, i, count, 1, "strides"),
                    entry(sliding.dilations, i, count, 1, "dilations"),
                    entry(sliding.before, i, count, 0, "paddings"),
                    entry(sliding.after, i, count, 0, "paddings")});
    if (holds((sizes[i] < 1) | (axes[i].stride < 1) | (axes[i].dilation < 1))) {
      fail("a window's size, stride and dilation must be positive");
    }
  }
  return axes;
}

Expr reach(const WindowAxis& axis) { return (axis.size - 1) * axis.dilation + 1; }

void share_padding(WindowAxis& axis, const Expr& total, Padding padding) {
  axis.before = (max(total, 0) + (padding == Padding::SameLower ? 1 : 0)) / 2;
  axis.after = total - axis.before;
}

Dims space_of(const Value& x) {
  if (x.rank() < 3) {
    fail("the input must have batch, spatial and channel axes, but has the shape {}", describe(x.shape()));
  }
  return part(x.shape(), 1, x.rank() - 1);
}

/// The axes that every sliding operation has. Callers add the channels.
struct Sweep {
  std::vector<WindowAxis> windows;
  /// The batch and the output positions; the cells of a window.
  Axes outer, taps;
  /// The batch and the input position.
  Dims source;

  Sweep(const Value& x, const Dims& sizes, const Sliding& sliding)
      : windows(place_windows(space_of(x), sizes, sliding)), outer{Axis(x.dim(0))}, source{outer[0]} {
    for (const WindowAxis& window : windows) {
      outer.emplace_back(window.output);
      taps.emplace_back(window.size);
      source.push_back(window.source(outer.back(), taps.back()));
    }
  }
};

/// Joins the last two axes.
Value merge_channels(const Value& x) {
  return reshape(x, part(x.shape(), 0, x.rank() - 2) + Dims{x.dim(-2) * x.dim(-1)});
}

/// Checks what all convolutions need, and returns the window's size.
Dims kernel_window(const Value& x, const Value& kernel, int channel_axis, int64_t groups) {
  const int spatial = static_cast<int>(space_of(x).size());
  require_same_type(x, kernel);
  require_rank(kernel, x.rank(), "the kernel");
  if (groups < 1) fail("the number of groups must be positive, but is {}", groups);
  const Expr channels = kernel.dim(channel_axis) * groups;
  if (!holds(eq(channels, x.dim(-1)))) {
    fail("the kernel expects {} input channels, but gets {}", ir::typical(channels), ir::typical(x.dim(-1)));
  }
  return part(kernel.shape(), 0, spatial);
}

Expr per_group(const Expr& count, int64_t groups, std::string_view what) {
  if (groups < 1 || !holds(eq(count % groups, 0))) {
    fail("{} {} do not split into {} groups", ir::typical(count), what, groups);
  }
  return count / groups;
}

/// Spreads a kernel's cells along an axis, with zeros between them.
Value dilate(const Value& kernel, int axis, const WindowAxis& window) {
  Axes axes = ir::axes_for(kernel.shape());
  axes[axis] = Axis(reach(window));
  Dims index = ir::position(axes);
  index[axis] = axes[axis] / window.dilation;
  const Expr weight = kernel.at(index);
  return ir::compute(axes, select(eq(axes[axis] % window.dilation, 0), weight, number(weight, 0)));
}

/// How many cells of the window at `position` lie in [low, high).
Expr cells_within(const WindowAxis& window, const Expr& position, const Expr& low, const Expr& high) {
  const Expr start = window.source(position, 0);
  return min(ir::ceil_div(high - start, window.dilation), window.size) -
         max(ir::ceil_div(low - start, window.dilation), 0);
}

}  // namespace

std::vector<WindowAxis> place_windows(const Dims& space, const Dims& sizes, const Sliding& sliding) {
  std::vector<WindowAxis> axes = read_sliding(space, sizes, sliding);
  for (WindowAxis& axis : axes) {
    if (sliding.padding != Padding::Explicit) {
      axis.output = ir::ceil_div(axis.input, axis.stride);
      share_padding(axis, max((axis.output - 1) * axis.stride + reach(axis) - axis.input, 0),
                    sliding.padding);
      continue;
    }
    const Expr room = axis.input + axis.before + axis.after - reach(axis);
    axis.output = room / axis.stride + 1;
    if (sliding.ceil_mode) {
      const Expr starts_inside = ir::ceil_div(axis.input + axis.before, axis.stride);
      axis.output = min(ir::ceil_div(room, axis.stride) + 1, starts_inside);
    }
    if (holds(axis.output < 1)) {
      fail("the window of {} does not fit in the input of {}", describe(sizes), describe(space));
    }
  }
  return axes;
}

Value convolve(const Value& x, const Value& kernel, const Sliding& sliding, int64_t groups) {
  const Dims sizes = kernel_window(x, kernel, -2, groups);
  const Axis group{groups}, filter{per_group(kernel.dim(-1), groups, "filters")}, channel{kernel.dim(-2)};
  if (groups > 1 && channel.extent().is(1)) {
    return convolve_depthwise(x, reshape(kernel, sizes + Dims{groups, filter.extent()}), sliding);
  }
  const Sweep sweep(x, sizes, sliding);
  const Expr g = groups == 1 ? Expr(0) : Expr(group);
  const ir::Reduction total =
      ir::sum(sweep.taps + Axes{channel},
              x.at(sweep.source + Dims{g * channel.extent() + channel}) *
                  kernel.at(ir::position(sweep.taps) + Dims{channel, g * filter.extent() + filter}));
  if (groups == 1) return ir::compute(sweep.outer + Axes{filter}, total);
  return merge_channels(ir::compute(sweep.outer + Axes{group, filter}, total));
}

Value convolve_depthwise(const Value& x, const Value& kernel, const Sliding& sliding) {
  const Sweep sweep(x, kernel_window(x, kernel, -2, 1), sliding);
  const Axis channel{kernel.dim(-2)}, copy{kernel.dim(-1)};
  const bool single = copy.extent().is(1);
  const ir::Reduction total = ir::sum(
      sweep.taps, x.at(sweep.source + Dims{channel}) *
                      kernel.at(ir::position(sweep.taps) + Dims{channel, single ? Expr(0) : Expr(copy)}));
  if (single) return ir::compute(sweep.outer + Axes{channel}, total);
  return merge_channels(ir::compute(sweep.outer + Axes{channel, copy}, total));
}

// An output position is coarse * stride + phase, and only every stride-th cell of the kernel meets a given
// phase. With the phases as axes of their own, this is a plain convolution that multiplies no inserted zeros.
Value convolve_transposed(const Value& x, const Value& kernel, const Sliding& sliding, int64_t groups) {
  std::vector<WindowAxis> windows = read_sliding(space_of(x), kernel_window(x, kernel, -1, 1), sliding);
  const Axis group{groups}, filter{kernel.dim(-2)}, channel{per_group(x.dim(-1), groups, "channels")};
  Value weights = kernel;
  Axes coarse{Axis(x.dim(0))}, phases, taps, result = coarse;
  Dims source{coarse[0]}, cell, coarse_index{coarse[0]}, phase_index;
  for (int i = 0; i < windows.size(); ++i) {
    WindowAxis& window = windows[i];
    if (sliding.padding != Padding::Explicit)
      share_padding(window, reach(window) - window.stride, sliding.padding);
    window.output = (window.input - 1) * window.stride + reach(window) - window.before - window.after;
    if (holds(window.output < 1)) fail("the padding leaves nothing of the result along spatial axis {}", i);
    result.emplace_back(window.output);
    if (window.stride.is(1)) {
      coarse.emplace_back(window.output);
      taps.emplace_back(window.size);
      source.push_back(coarse.back() + window.before - taps.back() * window.dilation);
      cell.push_back(taps.back());
      coarse_index.push_back(result.back());
      continue;
    }
    if (!window.dilation.is(1)) weights = dilate(weights, i, window);
    coarse.emplace_back(max(ir::ceil_div(window.output + window.before, window.stride), 1));
    phases.emplace_back(window.stride);
    taps.emplace_back(ir::ceil_div(reach(window), window.stride));
    source.push_back(coarse.back() - taps.back());
    cell.push_back(taps.back() * window.stride + phases.back());
    coarse_index.push_back((result.back() + window.before) / window.stride);
    phase_index.push_back((result.back() + window.before) % window.stride);
  }
  const Expr own = (groups == 1 ? Expr(0) : Expr(group)) * channel.extent() + channel;
  const ir::Reduction total =
      ir::sum(taps + Axes{channel}, x.at(source + Dims{own}) * weights.at(cell + Dims{filter, own}));
  const Value phased = groups == 1
                           ? ir::compute(coarse + phases + Axes{filter}, total)
                           : merge_channels(ir::compute(coarse + phases + Axes{group, filter}, total));
  result.emplace_back(phased.dim(-1));
  return ir::compute(result, phased.at(coarse_index + phase_index + Dims{result.back()}));
}

Value max_pool(const Value& x, const Dims& sizes, const Sliding& sliding) {
  const Sweep sweep(x, sizes, sliding);
  const Axis channel{x.dim(-1)};
  const Dims index = sweep.source + Dims{channel};
  const Expr within = ir::inside(part(index, 1, x.rank() - 1), space_of(x));
  const Expr term = select(within, x.at(index), ir::lowest(x.dtype()));
  return ir::compute(sweep.outer + Axes{channel}, ir::Reduction{ir::Reducer::Max, sweep.taps, term});
}

Value sum_pool(const Value& x, const Dims& sizes, const Sliding& sliding) {
  const Sweep sweep(x, sizes, sliding);
  const Axis channel{x.dim(-1)};
  return ir::compute(sweep.outer + Axes{channel}, ir::sum(sweep.taps, x.at(sweep.source + Dims{channel})));
}

Value average_pool(const Value& x, const Dims& sizes, const Sliding& sliding, bool count_padding) {
  require_float(x, "the input");
  const Value totals = sum_pool(widen(x), sizes, sliding);
  const Axes axes = ir::axes_for(totals.shape());
  Expr count = 1;
  int axis = 0;
  for (const WindowAxis& window : place_windows(space_of(x), sizes, sliding)) {
    const Expr low = count_padding ? -window.before : Expr(0);
    const Expr high = count_padding ? window.input + window.after : window.input;
    const bool whole = !sliding.ceil_mode && (count_padding || (window.before.is(0) && window.after.is(0)));
    ++axis;
    count = count * (whole ? window.size : cells_within(window, axes[axis], low, high));
  }
  const Expr average = totals.at(ir::position(axes)) / ir::cast(totals.dtype(), max(count, 1));
  return ir::compute(axes, ir::cast(x.dtype(), average));
}

}  // namespace gingham::frontend::ops
