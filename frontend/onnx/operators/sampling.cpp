#include <algorithm>
#include <cmath>

#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/resize.h"
#include "support/containers.h"

namespace gingham::frontend::onnx {
namespace {

/// floor(size * scale), in exact arithmetic where the scale allows it, so that the size may stay a symbol.
Expr scaled_size(const Expr& size, double scale) {
  if (!(scale > 0 && scale * static_cast<double>(ir::size_hint(size)) < 1e9))
    fail("the scale cannot be {}", scale);
  for (int64_t divisor = 1; divisor <= 64; divisor *= 2) {
    const double factor = scale * static_cast<double>(divisor);
    if (factor == std::floor(factor)) return size * static_cast<int64_t>(factor) / divisor;
  }
  return static_cast<int64_t>(static_cast<float>(scale) * static_cast<float>(ir::fixed(size)));
}

std::vector<ResizedAxis> by_scales(const Value& x, const std::vector<int>& axes,
                                   const std::vector<double>& scales) {
  if (scales.size() != axes.size()) fail("there are {} scales for {} axes", scales.size(), axes.size());
  std::vector<ResizedAxis> targets;
  for (size_t i = 0; i < axes.size(); ++i)
    targets.push_back({axes[i], scaled_size(x.dim(axes[i]), scales[i]), scales[i]});
  return targets;
}

std::vector<ResizedAxis> by_sizes(Call& c, const std::vector<int>& axes, const Dims& sizes) {
  if (sizes.size() != axes.size()) fail("there are {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<ResizedAxis> targets;
  for (size_t i = 0; i < axes.size(); ++i) targets.push_back({axes[i], sizes[i]});
  const std::string policy = c.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || targets.empty()) return targets;
  const auto input = [&](const ResizedAxis& target) {
    return std::max(1.0, 1.0 * ir::fixed(c[0].dim(target.axis)));
  };
  std::vector<double> ratios;
  for (const ResizedAxis& target : targets)
    ratios.push_back(static_cast<double>(ir::fixed(target.size)) / input(target));
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (ResizedAxis& target : targets) target = {target.axis, std::lround(scale * input(target)), scale};
  return targets;
}

Interpolation interpolation_of(Call& c) {
  using enum Interpolation;
  return c.choice<Interpolation>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
}

Value upsample(Call& c) {
  std::vector<float> listed = c.reals("scales");
  if (c.has("height_scale"))
    listed = {1, 1, static_cast<float>(c.real("height_scale")), static_cast<float>(c.real("width_scale"))};
  const std::vector<double> scales =
      listed.empty() ? c.floats(1) : std::vector<double>(listed.begin(), listed.end());
  Value x = c[0];
  // Nearest rounds down when it enlarges, and up when it shrinks.
  for (const ResizedAxis& target : by_scales(x, axis_range(0, x.rank()), scales)) {
    x = resize(
        x, {target},
        {interpolation_of(c), Coordinates::Asymmetric, target.scale < 1 ? Rounding::Ceil : Rounding::Floor});
  }
  return x;
}

Value resize_axes(Call& c) {
  if (c.opset() < 11) return upsample(c);
  using enum Coordinates;
  using enum Rounding;
  const Resizing resizing{
      interpolation_of(c),
      c.choice<Coordinates>("coordinate_transformation_mode", {{"half_pixel", HalfPixel},
                                                               {"half_pixel_symmetric", HalfPixelSymmetric},
                                                               {"pytorch_half_pixel", PytorchHalfPixel},
                                                               {"align_corners", AlignCorners},
                                                               {"asymmetric", Asymmetric},
                                                               {"tf_half_pixel_for_nn", HalfPixelForNearest},
                                                               {"tf_crop_and_resize", CropAndResize}}),
      c.choice<Rounding>("nearest_mode", {{"round_prefer_floor", HalfDown},
                                          {"round_prefer_ceil", HalfUp},
                                          {"floor", Floor},
                                          {"ceil", Ceil}}),
      c.real("cubic_coeff_a", -0.75),
      c.flag("exclude_outside"),
      c.flag("antialias"),
      c.real("extrapolation_value", 0)};
  const auto given = [&](int input) { return c.has(input) && !ir::product(c[input].shape()).is(0); };
  const std::vector<int> axes = c.axes(4).value_or(axis_range(0, c[0].rank()));
  std::vector<ResizedAxis> targets =
      given(3) ? by_sizes(c, axes, c.sizes(3)) : by_scales(c[0], axes, c.floats(2));
  if (resizing.coordinates == CropAndResize && given(1)) {
    const std::vector<double> box = c.floats(1);
    if (box.size() != 2 * axes.size()) fail("the region has {} bounds for {} axes", box.size(), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      targets[i].start = box[i];
      targets[i].end = box[axes.size() + i];
    }
  }
  return resize(c[0], targets, resizing);
}

/// The cells around a point, and the weight of each: a sum over `taps` interpolates.
struct Stencil {
  Axes taps;
  Dims cells;
  Expr weight = 1.0;

  void add_axis(const Expr& point, Interpolation interpolation) {
    if (interpolation == Interpolation::Nearest) {
      cells.push_back(index_of(round_even(point)));
      return;
    }
    const bool cubic = interpolation == Interpolation::Cubic;
    const Expr offset = taps.emplace_back(cubic ? 4 : 2) - (cubic ? 1 : 0);
    const Expr distance = ir::cast(point.type(), offset) - (point - floor(point));
    cells.push_back(index_of(floor(point)) + offset);
    weight = weight * (cubic ? cubic_weight(distance, -0.75) : 1.0 - abs(distance));
  }
};

Value grid_sample(Call& c) {
  using enum Interpolation;
  require_float(c[0], "the input");
  const Value x = widen(c[0]), grid = cast(c[1], x.dtype());
  const Dims space = space_of(x);
  const auto count = static_cast<int>(space.size());
  require_rank(grid, x.rank(), "the grid");
  const Dims points = part(grid.shape(), 1, count + 1);
  require_shape(grid, Dims{x.dim(0)} + points + Dims{count}, "the grid");
  const bool corners = c.flag("align_corners");
  const auto interpolation = c.choice<Interpolation>(
      "mode",
      {{"linear", Linear}, {"bilinear", Linear}, {"nearest", Nearest}, {"cubic", Cubic}, {"bicubic", Cubic}});
  const auto outside =
      c.choice<PadMode>("padding_mode", {{"zeros", PadMode::Constant},
                                         {"border", PadMode::Edge},
                                         {"reflection", corners ? PadMode::Reflect : PadMode::Symmetric}});
  const Axes axes = ir::axes_for(Dims{x.dim(0), x.dim(1)} + points);
  const Dims place = Dims{axes[0]} + part(ir::position(axes), 2, x.rank());
  Stencil stencil;
  for (int i = 0; i < count; ++i) {
    const Expr share = (grid.at(place + Dims{count - 1 - i}) + 1.0) * 0.5;
    stencil.add_axis(corners ? share * (space[i] - 1) : share * space[i] - 0.5, interpolation);
    stencil.cells[i] = fold_index(stencil.cells[i], space[i], outside);
  }
  const Expr term = x.at(Dims{axes[0], axes[1]} + stencil.cells) * stencil.weight;
  return cast(ir::compute(axes, ir::sum(stencil.taps, term)), c[0].dtype());
}

Value affine_grid(Call& c) {
  const Value theta = widen(c[0]);
  const Dims size = c.sizes(1);
  const int count = static_cast<int>(size.size()) - 2;
  if (count < 1) fail("the size must have batch, channel and spatial axes");
  require_shape(theta, {size[0], count, count + 1}, "theta");
  const Axes axes = ir::axes_for(Dims{size[0]} + part(size, 2, count + 2) + Dims{count});
  Expr total = theta(axes[0], axes.back(), count);
  for (int i = 0; i < count; ++i) {
    const Axis& axis = axes[count - i];
    const Expr span = c.flag("align_corners") ? max(axis.extent() - 1, 1) : axis.extent();
    const Expr place = ir::cast(theta.dtype(), axis * 2 + (c.flag("align_corners") ? 0 : 1) - span) / span;
    total = total + theta(axes[0], axes.back(), i) * place;
  }
  return ir::compute(axes, ir::cast(c[0].dtype(), total));
}

Value deformable_convolution(Call& c) {
  const Value x = widen(c[0]), weights = c[1];
  const Dims sizes = space_of(weights);
  const std::vector<WindowAxis> windows = place_windows(space_of(x), sizes, sliding_of(c));
  const int64_t groups = c.count("group", 1), offset_groups = c.count("offset_group", 1),
                count = std::ssize(sizes);
  const Dims outputs = map_to_vector(windows, &WindowAxis::output);
  const Axis batch{x.dim(0)}, channel{x.dim(1)}, tap{ir::product(sizes)};
  const Axes places = ir::axes_for(outputs);
  require_shape(c[2], Dims{x.dim(0), tap.extent() * offset_groups * count} + outputs, "the offsets");
  if (c.has(4)) require_shape(c[4], Dims{x.dim(0), tap.extent() * offset_groups} + outputs, "the mask");
  const auto read = [&](const Value& table, const Expr& row) {
    return cast(table, x.dtype()).at(Dims{batch, row} + ir::position(places));
  };
  const Expr row = channel / (x.dim(1) / offset_groups) * tap.extent() + tap;
  const Dims cell = ir::unflatten_index(tap, sizes);
  Stencil stencil;
  for (int i = 0; i < count; ++i) {
    stencil.add_axis(read(c[2], row * count + i) + windows[i].source(places[i], cell[i]),
                     Interpolation::Linear);
  }
  if (c.has(4)) stencil.weight = stencil.weight * read(c[4], row);
  const Axes axes = Axes{batch, channel, tap} + places;
  const Value samples =
      ir::compute(axes, ir::sum(stencil.taps, x.at(Dims{batch, channel} + stencil.cells) * stencil.weight));
  const Expr depth = weights.dim(1) * tap.extent();
  const Value y = matmul(reshape(widen(weights), {groups, -1, depth}),
                         reshape(samples, {x.dim(0), groups, depth, ir::product(outputs)}));
  return cast(add_bias(reshape(y, Dims{x.dim(0), weights.dim(0)} + outputs), c.optional(3), 1), c[0].dtype());
}

Value roi_align(Call& c) {
  require_rank(c[0], 4, "the input");
  require_shape(c[1], {c[2].dim(0), 4}, "the regions");
  const Value x = cast(c[0], DType::Float32);
  const bool centred = c.opset() >= 16 && c.word("coordinate_transformation_mode",
                                                 {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Axes axes =
      ir::axes_for({c[1].dim(0), x.dim(1), c.count("output_height", 1), c.count("output_width", 1)});
  const int64_t ratio = c.integer("sampling_ratio", 0);
  Stencil stencil;
  Expr used = true, within = true, samples = 1;
  for (int i = 0; i < 2; ++i) {
    const auto corner = [&](int column) { return real(c[1](axes[0], column)) * c.real("spatial_scale", 1); };
    const Expr length = corner(3 - i) - corner(1 - i);
    const Expr bin = (centred ? length : max(length, 1.0)) / axes[2 + i].extent();
    const Expr count = ratio > 0 ? Expr(ratio) : max(index_of(ceil(bin)), 0);
    // Without a ratio, each region has its own number of samples, and the largest bounds the sum.
    const Value most = reduce(ir::compute({axes[0]}, count), Reducer::Max, {0});
    const Axis sample = stencil.taps.emplace_back(ratio > 0 ? count : max(sizes_in(c.trace(), most)[0], 1));
    const Expr point =
        corner(1 - i) - (centred ? 0.5 : 0.0) + bin * (real(axes[2 + i]) + (real(sample) + 0.5) / count);
    used = used & (sample < count);
    within = within & (point >= -1) & (point <= x.dim(2 + i));
    samples = samples * count;
    stencil.add_axis(clamp(point, 0.0, real(x.dim(2 + i) - 1)), Interpolation::Linear);
  }
  const Expr term = select(within, x.at(Dims{c[2](axes[0]), axes[1]} + stencil.cells) * stencil.weight, 0.0);
  const bool average = c.word("mode", {"avg", "max"}) == "avg";
  const Value pooled =
      ir::compute(axes, {average ? Reducer::Sum : Reducer::Max, stencil.taps,
                         select(used, term, average ? Expr(0.0) : ir::lowest(DType::Float32))});
  const Expr result = pooled.at(ir::position(axes));
  return ir::compute(axes,
                     ir::cast(c[0].dtype(), select(samples > 0, average ? result / samples : result, 0.0)),
                     check_index(c[2](axes[0]), x.dim(0), Bounds::CheckedFromZero));
}

Value max_roi_pool(Call& c) {
  const Value x = c[0];
  require_rank(x, 4, "the input");
  require_shape(c[1], {c[1].dim(0), 5}, "the regions");
  const Dims pooled = ir::to_dims(c.integers("pooled_shape"));
  if (pooled.size() != 2) fail("the attribute 'pooled_shape' must have two sizes");
  const Axes axes = ir::axes_for(Dims{c[1].dim(0), x.dim(1)} + pooled);
  Axes taps;
  Dims cells;
  Expr covered = true, filled = true;
  for (int i = 0; i < 2; ++i) {
    const auto corner = [&](int column) {
      const Expr place = real(c[1](axes[0], column)) * c.real("spatial_scale", 1);
      return index_of(trunc(place + sign(place) * 0.5));
    };
    const Expr start = corner(2 - i), length = max(corner(4 - i) - start + 1, 1);
    const Expr first = max(start + axes[2 + i] * length / pooled[i], 0);
    const Expr end = min(start + ir::ceil_div((axes[2 + i] + 1) * length, pooled[i]), x.dim(2 + i));
    // The widest bin of any region bounds the search.
    const Value widest = ir::compute({}, {Reducer::Max, {axes[0], axes[2 + i]}, max(end - first, 1)});
    cells.push_back(first + taps.emplace_back(max(sizes_in(c.trace(), widest)[0], 1)));
    covered = covered & (cells[i] < end);
    filled = filled & (first < end);
  }
  const Expr term = select(covered, x(c[1](axes[0], 0), axes[1], cells[0], cells[1]), ir::lowest(x.dtype()));
  return ir::compute(
      axes, select(filled, ir::compute(axes, {Reducer::Max, taps, term}).at(ir::position(axes)), 0.0));
}

}  // namespace

Table sampling_operators() {
  return {
      {"AffineGrid", affine_grid}, {"DeformConv", deformable_convolution},
      {"GridSample", grid_sample}, {"MaxRoiPool", max_roi_pool},
      {"Resize", resize_axes},     {"RoiAlign", roi_align},
      {"Upsample", upsample},
  };
}

}  // namespace gingham::frontend::onnx
