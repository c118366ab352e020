#include "frontend/ops/window.h"

#include "frontend/ops/shape.h"
#include "support/containers.h"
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
  /// The batch and the output positions; the cells of a window.
  Axes outer, taps;
  /// The batch and the input position.
  Dims source;

  Sweep(const Value& x, const Dims& sizes, const Sliding& sliding)
      : Sweep(x, place_windows(space_of(x), sizes, sliding)) {}
  Sweep(const Value& x, const std::vector<WindowAxis>& windows) : outer{Axis(x.dim(0))}, source{outer[0]} {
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
    fail("the kernel expects {} input channels, but gets {}", ir::size_hint(channels),
         ir::size_hint(x.dim(-1)));
  }
  return part(kernel.shape(), 0, spatial);
}

Expr per_group(const Expr& count, int64_t groups, std::string_view what) {
  if (groups < 1 || !holds(eq(count % groups, 0))) {
    fail("{} {} do not split into {} groups", ir::size_hint(count), what, groups);
  }
  return count / groups;
}

/// An output position is coarse * stride + phase, and only every stride-th cell of the kernel meets a given
/// phase. With the phases as axes of their own, a transposed convolution is a plain one. Each must have as
/// many cells.
Value transposed_by_phases(const Value& x, const Value& kernel, const std::vector<WindowAxis>& windows,
                           int64_t groups) {
  const Axis group{groups}, filter{kernel.dim(-2)}, channel{per_group(x.dim(-1), groups, "channels")};
  Axes coarse{Axis(x.dim(0))}, phases, taps, result = coarse;
  Dims source{coarse[0]}, cell, coarse_index{coarse[0]}, phase_index;
  for (const WindowAxis& window : windows) {
    result.emplace_back(window.output);
    taps.emplace_back(window.size / window.stride);
    if (window.stride.is(1)) {
      coarse.emplace_back(window.output);
      source.push_back(coarse.back() + window.before - taps.back() * window.dilation);
      cell.push_back(taps.back());
      coarse_index.push_back(result.back());
      continue;
    }
    coarse.emplace_back(max(ir::ceil_div(window.output + window.before, window.stride), 1));
    phases.emplace_back(window.stride);
    source.push_back(coarse.back() - taps.back());
    cell.push_back(taps.back() * window.stride + phases.back());
    coarse_index.push_back((result.back() + window.before) / window.stride);
    phase_index.push_back((result.back() + window.before) % window.stride);
  }
  const Expr own = (groups == 1 ? Expr(0) : Expr(group)) * channel.extent() + channel;
  const ir::Reduction total =
      ir::sum(taps + Axes{channel}, x.at(source + Dims{own}) * kernel.at(cell + Dims{filter, own}));
  const Value phased = groups == 1
                           ? ir::compute(coarse + phases + Axes{filter}, total)
                           : merge_channels(ir::compute(coarse + phases + Axes{group, filter}, total));
  result.emplace_back(phased.dim(-1));
  return ir::compute(result, phased.at(coarse_index + phase_index + Dims{result.back()}));
}

/// Each input position gives a block of the kernel's size, and the blocks are added up where they overlap.
Value transposed_by_blocks(const Value& x, const Value& kernel, const std::vector<WindowAxis>& windows,
                           int64_t groups) {
  const Axis group{groups}, filter{kernel.dim(-2)}, channel{per_group(x.dim(-1), groups, "channels")};
  const Axes places = ir::axes_for(part(x.shape(), 0, x.rank() - 1)),
             taps = ir::axes_for(part(kernel.shape(), 0, x.rank() - 2));
  const Expr own = group * channel.extent() + channel;
  const Expr term = widen(x).at(ir::position(places) + Dims{own}) *
                    widen(kernel).at(ir::position(taps) + Dims{filter, own});
  const Value blocks =
      merge_channels(ir::compute(places + taps + Axes{group, filter}, ir::sum({channel}, term)));
  return cast(overlap_add(blocks, windows, map_to_vector(windows, &WindowAxis::output)), x.dtype());
}

/// Reduces each window. Padding holds the reducer's identity.
Value pool_at_once(const Value& x, ir::Reducer reducer, const std::vector<WindowAxis>& windows) {
  const Sweep sweep(x, windows);
  const Axis channel{x.dim(-1)};
  const Dims index = sweep.source + Dims{channel};
  Expr term = x.at(index);
  if (reducer != ir::Reducer::Sum)
    term = select(ir::inside(part(index, 1, x.rank() - 1), space_of(x)), term,
                  ir::identity(reducer, x.dtype())[0]);
  return ir::compute(sweep.outer + Axes{channel}, ir::Reduction{reducer, sweep.taps, term});
}

/// About how many windows cover each position.
int64_t overlap(const WindowAxis& window) {
  return ir::size_hint(min(ir::ceil_div(window.size, window.stride), window.output));
}

/// Pools one spatial axis. A long window is a few short ones, whose results its neighbours share.
Value pool_axis(const Value& x, ir::Reducer reducer, size_t axis, const WindowAxis& window) {
  constexpr int64_t kShort = 8, kLeastOverlap = 4 * kShort;
  const auto along_axis = [&](const WindowAxis& only) {
    std::vector<WindowAxis> windows = place_windows(space_of(x), Dims(x.rank() - 2, 1), {});
    windows[axis] = only;
    return pool_at_once(x, reducer, windows);
  };
  if (!window.size.as_integer() || overlap(window) < kLeastOverlap) return along_axis(window);
  WindowAxis inner = window, outer = window, rest = window;
  outer.size = window.size / kShort;
  outer.dilation = window.dilation * kShort;
  outer.before = 0;
  inner.size = kShort;
  inner.stride = 1;
  inner.output = outer.input = (window.output - 1) * window.stride + outer.dilated_size();
  rest.size = window.size % kShort;
  rest.before = window.before - outer.size * outer.dilation;
  return zip(pool_axis(along_axis(inner), reducer, axis, outer), along_axis(rest),
             [&](const Expr& a, const Expr& b) { return ir::merge(reducer, {a}, {b})[0]; });
}

/// Large windows that overlap take far fewer terms one axis at a time.
Value pool(const Value& x, ir::Reducer reducer, const std::vector<WindowAxis>& windows) {
  constexpr double kMostOverlap = 36;
  double covering = 1;
  for (const WindowAxis& window : windows) covering *= static_cast<double>(overlap(window));
  if (covering <= kMostOverlap) return pool_at_once(x, reducer, windows);
  Value result = x;
  for (size_t axis = 0; axis < windows.size(); ++axis)
    result = pool_axis(result, reducer, axis, windows[axis]);
  return result;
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
      share_padding(axis, max((axis.output - 1) * axis.stride + axis.dilated_size() - axis.input, 0),
                    sliding.padding);
      continue;
    }
    const Expr room = axis.input + axis.before + axis.after - axis.dilated_size();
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

Value overlap_add(const Value& blocks, const std::vector<WindowAxis>& windows, const Dims& space) {
  const Axes axes = ir::axes_for(Dims{blocks.dim(0)} + space + Dims{blocks.dim(-1)});
  Axes taps;
  Dims block{axes[0]}, cell;
  Expr covers = true;
  for (size_t i = 0; i < windows.size(); ++i) {
    // Only one cell in each stride can lie on a position. The sum runs over the strides or the cells,
    // whichever are fewer.
    const WindowAxis& window = windows[i];
    const Expr place = axes[i + 1] + window.before,
               strides = ir::ceil_div(window.dilated_size(), window.stride);
    const Expr offset = holds(strides < window.size)
                            ? place % window.stride + taps.emplace_back(strides) * window.stride
                            : taps.emplace_back(window.size) * window.dilation;
    covers = covers & eq(offset % window.dilation, 0) & eq((place - offset) % window.stride, 0);
    block.push_back((place - offset) / window.stride);
    cell.push_back(offset / window.dilation);
  }
  const Expr term = blocks.at(block + cell + Dims{axes.back()});
  return ir::compute(axes, ir::sum(taps, select(covers, term, number(term, 0))));
}

// Neither way multiplies by inserted zeros, which would cost time and spread a NaN beyond the kernel.
Value convolve_transposed(const Value& x, const Value& kernel, const Sliding& sliding, int64_t groups) {
  std::vector<WindowAxis> windows = read_sliding(space_of(x), kernel_window(x, kernel, -1, 1), sliding);
  bool even_phases = true;
  for (int i = 0; i < windows.size(); ++i) {
    WindowAxis& window = windows[i];
    if (sliding.padding != Padding::Explicit)
      share_padding(window, window.dilated_size() - window.stride, sliding.padding);
    window.output = (window.input - 1) * window.stride + window.dilated_size() - window.before - window.after;
    if (holds(window.output < 1)) fail("the padding leaves nothing of the result along spatial axis {}", i);
    even_phases &=
        window.stride.is(1) || (window.dilation.is(1) && holds(eq(window.size % window.stride, 0)));
  }
  return (even_phases ? transposed_by_phases : transposed_by_blocks)(x, kernel, windows, groups);
}

Value max_pool(const Value& x, const Dims& sizes, const Sliding& sliding) {
  return pool(x, ir::Reducer::Max, place_windows(space_of(x), sizes, sliding));
}

Value sum_pool(const Value& x, const Dims& sizes, const Sliding& sliding) {
  return pool(x, ir::Reducer::Sum, place_windows(space_of(x), sizes, sliding));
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
