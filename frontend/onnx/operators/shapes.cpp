#include <algorithm>

#include "frontend/onnx/operators/table.h"

namespace gingham::frontend::onnx {
namespace {

Dims bounded(Dims sizes) {
  for (const Expr& size : sizes) {
    const int64_t value = ir::size_hint(size);
    if (value > ir::Symbols::kLargest || value < -ir::Symbols::kLargest)
      fail("the size {} is too large", value);
  }
  return sizes;
}

Dims required(const std::optional<Dims>& sizes, std::string_view what) {
  if (!sizes) fail("the {} are missing", what);
  return *sizes;
}

/// The listed axes, or else the first `count`. There must be `count` of them.
std::vector<int> axes_for_list(const std::optional<std::vector<int>>& axes, size_t count, int rank) {
  std::vector<int> places = normalize_axes(axes.value_or(axis_range(0, static_cast<int>(count))), rank);
  if (places.size() != count) fail("there are {} axes for {} values", places.size(), count);
  return places;
}

Value constant(Call& c) {
  for (const char* name : {"value", "sparse_value"}) {
    if (c.has(name)) return ir::constant(c.tensor(name));
  }
  if (c.has("value_int")) return ir::constant(Tensor(Shape{}, c.integers("value_int")));
  if (c.has("value_float")) return ir::constant(Tensor(Shape{}, c.reals("value_float")));
  const auto vector = [](const auto& list) { return ir::constant(Tensor({std::ssize(list)}, list)); };
  if (c.has("value_ints")) return vector(c.integers("value_ints"));
  if (c.has("value_floats")) return vector(c.reals("value_floats"));
  fail("the constant holds no numbers, and strings are not supported");
}

Value constant_of_shape(Call& c) {
  const Value value = c.has("value") ? ir::constant(c.tensor("value")) : zeros(DType::Float32, {});
  return full(value.dtype(), bounded(c.sizes(0)), only_element(value));
}

Value eye_like(Call& c) {
  require_rank(c[0], 2, "the input");
  const Axis row{c[0].dim(0)}, column{c[0].dim(1)};
  return ir::compute({row, column},
                     ir::cast(c.dtype("dtype", c[0].dtype()), eq(column - row, c.integer("k", 0))));
}

/// A whole number as an Index, even if it was converted to a float on the way.
std::optional<Expr> as_index(Expr x) {
  while (x.op() == ir::Op::Cast && is_float(x.type())) x = Expr(x.arg(0));
  if (x.type() == DType::Index) return x;
  if (!is_float(x.type())) return ir::cast(DType::Index, x);
  const Expr whole = ir::cast(DType::Index, x);
  return whole.as_integer() && x.is(static_cast<double>(*whole.as_integer())) ? std::optional(whole)
                                                                              : std::nullopt;
}

/// A range of floats that are not all whole, or not known before the run.
Value real_range(Call& c) {
  const auto real = [&](int input) { return only_element(widen(c[input])); };
  const Expr steps = max(ceil((real(1) - real(0)) / real(2)), 0.0);
  const Axis i{bounded(sizes_in(c.trace(), ir::compute({}, ir::cast(DType::Int64, steps))))[0]};
  return ir::compute({i}, ir::cast(c[0].dtype(), real(2) * i + real(0)));
}

Value range(Call& c) {
  Dims whole;
  for (int input = 0; input < 3; ++input) {
    c.scalar(input);  // Refuses any other count of elements.
    const auto known =
        is_float(c[input].dtype()) ? few_known_elements(c.trace(), c[input]) : Dims{c.size(input)};
    const auto index = known ? as_index(known->front()) : std::nullopt;
    if (!index) return real_range(c);
    whole.push_back(*index);
  }
  const Expr &start = whole[0], &step = whole[2];
  if (holds(eq(step, 0))) fail("the step cannot be 0");
  const bool rising = holds(step > 0);
  const Expr span = rising ? whole[1] - start : start - whole[1];
  const Axis i{bounded({holds(span < 0) ? Expr(0) : ir::ceil_div(span, rising ? step : -step)})[0]};
  // An Index may have only 32 bits on a device.
  if (!holds(abs(start) + span < ir::Symbols::kLargest))
    return ir::compute({i}, c.scalar(0) + c.scalar(2) * i);
  return ir::compute({i}, ir::cast(c[0].dtype(), start + i * step));
}

Value shape_of(Call& c) {
  const int rank = c[0].rank();
  const auto bound = [&](const char* name, int64_t otherwise) {
    const int64_t place = c.integer(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(place < 0 ? place + rank : place, 0, rank));
  };
  const int start = bound("start", 0);
  return ir::from_elements(DType::Int64, part(c[0].shape(), start, std::max(start, bound("end", rank))));
}

Value reshape_to(Call& c) {
  Dims shape = bounded(required(c.sizes(1, "shape"), "sizes"));
  const bool allow_zero = c.flag("allowzero");
  for (int i = 0; i < shape.size(); ++i) {
    if (i < c[0].rank() && shape[i] == c[0].dim(i)) continue;
    if (holds(eq(shape[i], -1))) shape[i] = -1;
    if (!allow_zero && holds(eq(shape[i], 0))) shape[i] = c[0].dim(i);
  }
  return reshape(c[0], shape);
}

Value flatten(Call& c) {
  const int rank = c[0].rank();
  const int axis = c.integer("axis", 1) == rank ? rank : c.axis(rank, 1);
  return reshape(c[0],
                 {ir::product(part(c[0].shape(), 0, axis)), ir::product(part(c[0].shape(), axis, rank))});
}

Value permute(Call& c) {
  std::vector<int> reversed = axis_range(0, c[0].rank());
  std::ranges::reverse(reversed);
  return transpose(c[0], c.axes(1, "perm").value_or(reversed));
}

Value squeeze_axes(Call& c) {
  const auto axes = c.axes(1);
  return axes && !axes->empty() ? squeeze(c[0], *axes) : squeeze(c[0]);
}

Value unsqueeze_axes(Call& c) {
  const auto axes = c.axes(1);
  if (!axes) fail("the axes are missing");
  return unsqueeze(c[0], *axes);
}

Value expand(Call& c) {
  const Dims shape = broadcast_shapes(c[0].shape(), bounded(c.sizes(1)));
  return broadcast_to(c[0], zeros(DType::Bool, shape).shape());  // zeros() refuses a negative size.
}

Value slice_axes(Call& c) {
  const Dims starts = required(c.sizes(1, "starts"), "starts"), ends = required(c.sizes(2, "ends"), "ends");
  const std::vector<int64_t> steps =
      c.has(4) ? ir::fixed(c.sizes(4)) : std::vector<int64_t>(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size()) {
    fail("there are {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());
  }
  const std::vector<int> axes = axes_for_list(c.axes(3), starts.size(), c[0].rank());
  Value result = c[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike in Python, a backward slice that starts before the first element includes it.
    const bool before_first = steps[i] < 0 && holds(starts[i] < -result.dim(axes[i]));
    // ONNX Runtime takes the largest integer as an open end in either direction, so models may rely on that.
    const bool open = ends[i].as_integer() == INT32_MAX || ends[i].as_integer() == INT64_MAX;
    result = slice(result, axes[i], before_first ? Expr(0) : starts[i],
                   open && steps[i] < 0 ? std::nullopt : std::optional(ends[i]), steps[i]);
  }
  return result;
}

Values split_axis(Call& c) {
  const int axis = c.axis(c[0].rank(), 0), count = c.output_count();
  if (const auto sizes = c.sizes(1, "split"); sizes && !sizes->empty())
    return split(c[0], axis, bounded(*sizes));
  if (!c.has("num_outputs") || holds(eq(c[0].dim(axis) % count, 0))) return split_evenly(c[0], axis, count);
  Dims sizes(count, ir::ceil_div(c[0].dim(axis), count));
  sizes.back() = c[0].dim(axis) - sizes[0] * (count - 1);
  return split(c[0], axis, sizes);
}

Value concatenate(Call& c) {
  Values parts = tensors_of(c.items());
  // PyTorch lets an empty vector stand in a concatenation of any rank.
  const auto is_placeholder = [](const Value& x) { return x.shape() == Dims{0}; };
  if (!std::ranges::all_of(parts, is_placeholder)) std::erase_if(parts, is_placeholder);
  return concat(parts, c.axis(parts.empty() ? 2 : parts[0].rank(), 1));
}

Value pad_axes(Call& c) {
  const Dims pads = bounded(required(c.sizes(1, c.opset() < 2 ? "paddings" : "pads"), "pads"));
  const auto listed = c.axes(3);
  const size_t count = listed ? listed->size() : c[0].rank();
  if (pads.size() != 2 * count) fail("there are {} pads for {} axes", pads.size(), count);
  const auto mode = c.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                               {"reflect", PadMode::Reflect},
                                               {"edge", PadMode::Edge},
                                               {"wrap", PadMode::Wrap}});
  const bool has_fill = c.has(2) && !ir::product(c[2].shape()).is(0);
  const Expr fill = has_fill ? c.scalar(2) : Expr(c.real("value", 0));
  // Cropping comes first, so that what it removes is not reflected or wrapped.
  Value x = c[0];
  Dims before(x.rank(), 0), after = before;
  size_t i = 0;
  for (int axis : axes_for_list(listed, count, x.rank())) {
    before[axis] = pads[i];
    after[axis] = pads[count + i++];
    if (mode == PadMode::Constant) continue;
    const Expr head = max(-before[axis], 0), tail = max(-after[axis], 0);
    x = narrow(x, axis, head, x.dim(axis) - head - tail);
    before[axis] = before[axis] + head;
    after[axis] = after[axis] + tail;
  }
  return pad(x, before, after, mode, fill);
}

Value center_crop_pad(Call& c) {
  const Dims sizes = bounded(c.sizes(1));
  Value x = c[0];
  size_t i = 0;
  for (int axis : axes_for_list(c.axes(2), sizes.size(), x.rank())) {
    x = narrow(x, axis, truncated_div(x.dim(axis) - sizes[i], 2), sizes[i]);
    ++i;
  }
  return x;
}

/// The border is left, top, right and bottom. A `scale` gives the height and the width in place of the last
/// two.
Value crop(Call& c) {
  require_rank(c[0], 4, "the input");
  const Dims border = bounded(ir::to_dims(c.integers("border"))),
             sizes = bounded(ir::to_dims(c.integers("scale")));
  if (border.size() != 4 || (!sizes.empty() && sizes.size() != 2))
    fail("the border must have 4 values and the scale 2, but they have {} and {}", border.size(),
         sizes.size());
  Value x = c[0];
  for (int i = 0; i < 2; ++i) {
    const Expr whole = x.dim(2 + i), start = border[1 - i];
    const Expr count = sizes.empty() ? whole - start - border[3 - i] : sizes[i];
    if (holds((start < 0) | (count < 0) | (start + count > whole)))
      fail("the region to keep does not lie in an input of the shape {}", describe(c[0].shape()));
    x = narrow(x, 2 + i, start, count);
  }
  return x;
}

/// Moves square blocks between the channels and the space of (batch, channels, height, width).
Value move_blocks(Call& c, bool to_space) {
  const Value x = c[0];
  require_rank(x, 4, "the input");
  const int64_t block = c.count("blocksize");
  const bool channels_inside = c.word("mode", {"DCR", "CRD"}) == "DCR";
  const Expr n = x.dim(0), channels = x.dim(1), height = x.dim(2), width = x.dim(3);
  if (to_space) {
    const Expr kept = channels / (block * block);
    const Value spread =
        channels_inside ? transpose(reshape(x, {n, block, block, kept, height, width}), {0, 3, 4, 1, 5, 2})
                        : transpose(reshape(x, {n, kept, block, block, height, width}), {0, 1, 4, 2, 5, 3});
    return reshape(spread, {n, kept, height * block, width * block});
  }
  const Value blocks = reshape(x, {n, channels, height / block, block, width / block, block});
  return reshape(
      channels_inside ? transpose(blocks, {0, 3, 5, 1, 2, 4}) : transpose(blocks, {0, 1, 3, 5, 2, 4}),
      {n, channels * block * block, height / block, width / block});
}

}  // namespace

Table shape_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concatenate},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Crop", crop},
      {"DepthToSpace", [](Call& c) { return move_blocks(c, true); }},
      {"DynamicSlice", slice_axes},
      {"Expand", expand},
      {"EyeLike", eye_like},
      {"Flatten", flatten},
      {"Identity", [](Call& c) { return c.item(0); }},
      {"Pad", pad_axes},
      {"Range", range},
      {"Reshape", reshape_to},
      {"Shape", shape_of},
      {"Size", [](Call& c) { return full(DType::Int64, {}, ir::product(c[0].shape())); }},
      {"Slice", slice_axes},
      {"SpaceToDepth", [](Call& c) { return move_blocks(c, false); }},
      {"Split", split_axis},
      {"Squeeze", squeeze_axes},
      {"Tile", [](Call& c) { return tile(c[0], bounded(c.sizes(1))); }},
      {"Transpose", permute},
      {"Unsqueeze", unsqueeze_axes},
  };
}

}  // namespace gingham::frontend::onnx
