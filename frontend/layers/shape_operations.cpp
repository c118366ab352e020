// keras.ops functions that move elements, and TensorFlow's functions of shapes.

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/layers/promotion.h"
#include "support/limits.h"

namespace gingham::frontend::layers {
namespace {

/// Without an `axis`, NumPy acts on all elements in a row.
Value operand_or_flat(Call& call) { return call["axis"] ? operand(call) : ops::reshape(operand(call), {-1}); }

Expr one_size(Call& call, const Setting& setting) {
  const Dims sizes = call.dims(setting);
  if (sizes.size() != 1) setting.reject("one integer");
  return sizes[0];
}

/// A slice is a record of start, stop and step, bare in Keras 2 and wrapped in Keras 3.
Value apply_slice(Call& call, const Value& x, int axis, const Setting& item) {
  const Setting bounds = item.has("config") ? item["config"] : item;
  const auto bound = [&](std::string_view key) -> std::optional<Expr> {
    if (!bounds[key]) return std::nullopt;
    if (!bounds[key].is_number()) return one_size(call, bounds[key]);
    if (std::isnan(bounds[key].real())) bounds[key].reject("an integer");
    constexpr double kLimit = ir::Symbols::kLargest;
    return static_cast<int64_t>(std::clamp(bounds[key].real(), -kLimit, kLimit));
  };
  return ops::slice(x, axis, bound("start"), bound("stop"), bounds["step"].integer(1));
}

Outputs get_item(Call& call) {
  Value x = operand(call);
  const Setting key = call["key"];
  const std::vector<Setting> items = key ? key.items() : std::vector{key};
  const auto is_ellipsis = [](const Setting& item) { return item["class_name"].is("__ellipsis__"); };
  const auto indexed =
      std::ranges::count_if(items, [&](const Setting& item) { return item && !is_ellipsis(item); });
  const int spare = x.rank() - static_cast<int>(indexed);
  if (spare < 0) fail("{} indices are too many for the shape {}", indexed, ops::describe(x.shape()));
  int axis = 0;
  for (const Setting& item : items) {
    if (!item) {
      x = ops::unsqueeze(x, {axis++});
    } else if (is_ellipsis(item)) {
      axis += spare;
    } else if (item.is<Datum::Dict>()) {
      x = apply_slice(call, x, axis++, item);
    } else if (item.is_number()) {
      const Expr index = item.integer() < 0 ? x.dim(axis) + item.integer() : Expr(item.integer());
      if (!ir::holds(ir::inside({index}, {x.dim(axis)}))) item.reject("an index within the tensor");
      x = ops::take(x, axis, index);
    } else {
      const Value indices = item.tensor();
      if (indices.dtype() == DType::Bool || (indices.rank() > 0 && items.size() > 1)) {
        fail("indexing by a mask, or by an array among other indices, is not supported");
      }
      x = ops::gather(x, indices, axis, ops::Bounds::Checked);
    }
  }
  return x;
}

/// Keras 3 writes None for a size that it does not know, and then takes it as -1.
Dims target_shape(Call& call, const Setting& setting) {
  const Datum filled =
      setting.datum().map_leaves([](const Datum& size) { return size.is_null() ? Datum(-1) : size; });
  return call.dims(Setting("shape", filled));
}

Outputs transpose(Call& call) {
  const Value x = operand(call);
  std::vector<int> order = ops::axis_range(0, x.rank());
  std::ranges::reverse(order);
  return ops::transpose(x, call["axes"] ? call["axes"].integers() : order);
}

Outputs swap_axes(Call& call) {
  const Value x = operand(call);
  std::vector<int> order = ops::axis_range(0, x.rank());
  std::swap(order[ops::normalize_axis(call["axis1"].integer(-1), x.rank())],
            order[ops::normalize_axis(call["axis2"].integer(-2), x.rank())]);
  return ops::transpose(x, order);
}

/// NumPy's form gives the places to cut at; TensorFlow's gives the sizes, of which one may be -1.
Outputs split(Call& call) {
  const Value x = operand(call);
  const int axis = call["axis"].integer(0);
  const Setting cuts = call["indices_or_sections"], sizes = call["num_or_size_splits"];
  if (const Setting count = cuts ? cuts : sizes; count.is_number())
    return ops::split_evenly(x, axis, count.size());
  if (sizes) {
    Dims parts = call.dims(sizes);
    Expr rest = x.dim(axis) - 1;
    for (const Expr& part : parts) rest = rest - part;
    std::ranges::replace(parts, Expr(-1), rest);
    return ops::split(x, axis, parts);
  }
  Values parts;
  std::optional<Expr> start;
  for (const Expr& cut : call.dims(cuts))
    parts.push_back(ops::slice(x, axis, std::exchange(start, cut), cut));
  parts.push_back(ops::slice(x, axis, start, {}));
  return parts;
}

Outputs unstack(Call& call) {
  const Value x = operand(call);
  const int axis = call["axis"].integer(0);
  check_node_count(ir::fixed(x.dim(axis)));
  Values parts;
  for (int64_t i = 0; i < ir::fixed(x.dim(axis)); ++i) parts.push_back(ops::take(x, axis, i));
  return parts;
}

Outputs tile(Call& call) {
  Dims repeats = call.dims(call["repeats"]);
  Value x = operand(call);
  while (x.rank() < repeats.size()) x = ops::unsqueeze(x, {0});
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  return ops::tile(x, repeats);
}

Outputs pad(Call& call) {
  const Value x = operand(call);
  const Dims widths = call.dims(call["pad_width"]);
  if (widths.empty() || (widths.size() > 2 && widths.size() != 2 * x.rank()))
    call["pad_width"].reject("a pair for each axis");
  Dims before, after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    before.push_back(widths[2 * axis % widths.size()]);
    after.push_back(widths[(2 * axis + 1) % widths.size()]);
  }
  using enum ops::PadMode;
  constexpr std::array kModes{Constant, Reflect, Symmetric};
  const int mode =
      call["mode"].choice({"constant", "reflect", "symmetric", "CONSTANT", "REFLECT", "SYMMETRIC"});
  return ops::pad(x, before, after, kModes[mode % kModes.size()], call["constant_values"].real(0));
}

Outputs flip(Call& call) {
  Value x = operand(call);
  for (const int axis : call["axis"] ? call["axis"].integers() : ops::axis_range(0, x.rank()))
    x = ops::flip(x, axis);
  return x;
}

Outputs roll(Call& call) {
  Value x = operand_or_flat(call);
  const Dims shifts = call.dims(call["shift"]);
  const std::vector<int> axes = call["axis"] ? call["axis"].integers() : std::vector{0};
  if (shifts.size() != 1 && shifts.size() != axes.size()) call["shift"].reject("one number for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axes at = ir::axes_for(x.shape());
    Dims source = ir::position(at);
    Expr& moved = source[ops::normalize_axis(axes[i], x.rank())];
    moved = (moved - shifts[i % shifts.size()]) % x.dim(axes[i]);
    x = ir::compute(at, x.at(source));
  }
  return ops::reshape(x, operand(call).shape());
}

Outputs slice(Call& call) {
  Value x = operand(call);
  const Dims starts = call.dims(call["start_indices"]), sizes = target_shape(call, call["shape"]);
  if (starts.size() != x.rank() || sizes.size() != x.rank())
    fail("it needs a start and a size for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = ops::narrow(x, axis, starts[axis], sizes[axis].is(-1) ? x.dim(axis) - starts[axis] : sizes[axis]);
  }
  return x;
}

template <bool Lower>
Outputs triangle(Call& call) {
  const Value x = operand(call);
  const Axis row(x.dim(-2)), column(x.dim(-1));
  const Expr edge = row + call["k"].integer(0);
  return ops::where(ir::compute({row, column}, Lower ? column <= edge : column >= edge), x,
                    ops::zeros(x.dtype(), {}));
}

template <int Fill>
Outputs filled_like(Call& call) {
  const Value x = operand(call);
  return ops::full(widened(call["dtype"].dtype(x.dtype())), x.shape(), call["fill_value"].real(Fill));
}

template <int Fill>
Outputs filled(Call& call) {
  return ops::full(widened(call["dtype"].dtype(DType::Float32)), call.dims(call["shape"]), Fill);
}

/// The start and the step must be whole numbers.
Outputs arange(Call& call) {
  const bool has_start = bool(call["stop"]);
  std::vector<Setting> given{call["start"]};
  for (const char* key : {"stop", "step"}) {
    if (call[key]) given.push_back(call[key]);
  }
  const Values bounds = common_tensors(given);
  const bool real = is_float(bounds[0].dtype());
  if (has_start && given[0].is<MaskedTensor>() && is_float(given[0].tensor().dtype()))
    given[0].reject("an integer");
  const Value& end = bounds[has_start ? 1 : 0];
  const Expr start = has_start ? one_size(call, given[0]) : Expr(0);
  const Expr stop =
      one_size(call, Setting("stop", Datum(MaskedTensor{real ? ops::map(end, ir::ceil) : end})));
  const int step = call["step"].size(1);
  const Axis i(ir::max(ir::ceil_div(stop - start, step), 0));
  return ir::compute({i}, ir::cast(widened(call["dtype"].dtype(end.dtype())), start + i * step));
}

Outputs take(Call& call) {
  if (call["batch_dims"].integer(0) != 0) call["batch_dims"].reject("0");
  return ops::gather(operand_or_flat(call), ops::as_indices(call["indices"].tensor()),
                     call["axis"].integer(0), ops::Bounds::Checked);
}

Outputs take_along_axis(Call& call) {
  const Value x = operand_or_flat(call), indices = ops::as_indices(call["indices"].tensor());
  const int axis = ops::normalize_axis(call["axis"].integer(0), x.rank());
  Dims shape = x.shape();
  shape[axis] = indices.dim(axis);
  ops::require_rank(indices, x.rank(), "the indices");
  shape = ops::broadcast_shapes(shape, indices.shape());
  const Value places = ops::broadcast_to(indices, shape);
  shape[axis] = x.dim(axis);
  return ops::gather_elements(ops::broadcast_to(x, shape), places, axis, ops::Bounds::Checked);
}

}  // namespace

void add_shape_operations(Kinds& kinds) {
  kinds.add_operation("GetItem", "x key", get_item);
  kinds.add_operation("Reshape", "x", [](Call& call) {
    return ops::reshape(operand(call), target_shape(call, call["newshape"]));
  });
  kinds.add_operation("Ravel", "x", [](Call& call) { return ops::reshape(operand(call), {-1}); });
  kinds.add_operation("Transpose", "x", transpose, "conjugate");
  kinds.add_operation("Swapaxes", "x", swap_axes);
  kinds.add_operation("Moveaxis", "x", [](Call& call) {
    return ops::move_axis(operand(call), call["source"].integer(), call["destination"].integer());
  });
  kinds.add_operation("ExpandDims", "x",
                      [](Call& call) { return ops::unsqueeze(operand(call), call["axis"].integers()); });
  kinds.add_operation("Squeeze", "x", [](Call& call) {
    const std::vector<int> axes = call["axis"].integers();
    return axes.empty() ? ops::squeeze(operand(call)) : ops::squeeze(operand(call), axes);
  });
  kinds.add_operation("BroadcastTo", "x",
                      [](Call& call) { return ops::broadcast_to(operand(call), call.dims(call["shape"])); });
  kinds.add_operation("Concatenate", "xs", [](Call& call) {
    return ops::concat(common_tensors(call.first().items()), call["axis"].integer(0));
  });
  kinds.add_operation("Stack", "x", [](Call& call) {
    return ops::stack(common_tensors(call.first().items()), call["axis"].integer(0));
  });
  kinds.add_operation("Split", "x", split, "num");
  kinds.add_operation("Unstack", "x", unstack, "num");
  kinds.add_operation("Tile", "x", tile);
  kinds.add_operation("Repeat", "x", [](Call& call) {
    return ops::repeat(operand_or_flat(call), call["axis"].integer(0), one_size(call, call["repeats"]));
  });
  kinds.add_operation("Pad", "x constant_values", pad);
  kinds.add_operation("Flip", "x", flip);
  kinds.add_operation("Roll", "x", roll);
  kinds.add_operation("Slice", "inputs start_indices", slice);
  kinds.add_operation("Tril", "x", triangle<true>);
  kinds.add_operation("Triu", "x", triangle<false>);
  kinds.add_operation("Take", "x indices", take);
  kinds.add_operation("TakeAlongAxis", "x indices", take_along_axis);
  kinds.add_operation("ZerosLike", "x", filled_like<0>);
  kinds.add_operation("OnesLike", "x", filled_like<1>);
  kinds.add_operation("FullLike", "x fill_value", filled_like<0>);
  kinds.add_operation("Zeros", "shape", filled<0>);
  kinds.add_operation("Ones", "shape", filled<1>);
  kinds.add_operation("Arange", "start stop step", arange);
  kinds.add_operation("Shape", "x", [](Call& call) {
    return ir::from_elements(call["dtype"].dtype(DType::Int32), operand(call).shape());
  });
}

}  // namespace gingham::frontend::layers
