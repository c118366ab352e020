#include <utility>

#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/reduce.h"
#include "support/containers.h"

// ONNX has the channels before the space, and ops/ after it. The transposes between the two are views.

namespace gingham::frontend::onnx {
namespace {

/// From (a, b, space...) to (space..., b, a).
Value kernel_of(const Value& weights) {
  space_of(weights);  // Refuses too few axes.
  return move_axis(move_axis(weights, 1, -1), 0, -1);
}

Dims window_of(Call& c) {
  if (!c.has("kernel_shape")) fail("the attribute 'kernel_shape' is missing");
  return ir::to_dims(c.integers("kernel_shape"));
}

Value fused_convolution(Call& c) {
  const std::vector<float> parameters = c.reals("activation_params");
  size_t next = 0;
  const Value y = convolution(c, c[0], c[1], c.optional(2));
  return map(c.has(3) ? add(y, c[3]) : y,
             activation_named(c.text("activation"), [&](const char*, double otherwise) {
               return next < parameters.size() ? parameters[next++] : otherwise;
             }));
}

Value transposed_convolution(Call& c) {
  const Dims space = space_of(c[0]);
  const auto count = std::ssize(space);
  Sliding sliding = sliding_of(c);
  std::vector<int64_t> extra = c.integers("output_padding"), wanted = c.integers("output_shape");
  if (wanted.size() == count + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  for (const auto* list : {&extra, &wanted, &sliding.strides, &sliding.dilations}) {
    if (!list->empty() && list->size() != count)
      fail("an attribute has {} values for {} axes", list->size(), count);
  }
  if (sliding.before.empty()) sliding.before = sliding.after = Dims(count, 0);
  if (sliding.before.size() != count) fail("there are {} pads for {} axes", sliding.before.size() * 2, count);
  for (int i = 0; i < count; ++i) {
    const auto entry = [&](const std::vector<int64_t>& list, int64_t otherwise) {
      return list.empty() ? otherwise : list[i];
    };
    if (!wanted.empty() || sliding.padding != Padding::Explicit) {
      const int64_t stride = entry(sliding.strides, 1);
      const Expr whole =
          (space[i] - 1) * stride + entry(extra, 0) + (c[1].dim(i + 2) - 1) * entry(sliding.dilations, 1) + 1;
      const Expr total = whole - (wanted.empty() ? space[i] * stride : Expr(wanted[i]));
      sliding.before[i] = (max(total, 0) + (sliding.padding == Padding::SameUpper ? 0 : 1)) / 2;
      sliding.after[i] = total - sliding.before[i];
    }
    sliding.after[i] = sliding.after[i] - entry(extra, 0);
  }
  sliding.padding = Padding::Explicit;
  const Value y = convolve_transposed(to_channels_last(c[0]), kernel_of(c[1]), sliding, c.count("group", 1));
  return to_channels_first(add_bias(y, c.optional(2)));
}

Values causal_convolution(Call& c) {
  const Value x = c[0];
  require_rank(x, 3, "the input");
  const int64_t dilation = c.count("dilation", 1);
  const Dims state{x.dim(0), x.dim(1), (c[1].dim(2) - 1) * dilation};
  if (c.has(3)) require_shape(c[3], state, "the past state");
  const Value all = concat({c.has(3) ? c[3] : zeros(x.dtype(), state), x}, 2);
  const Value present = narrow(all, 2, x.dim(2), state[2]);
  if (holds(eq(x.dim(2), 0))) return {x, present};
  const Value sums =
      convolve(to_channels_last(all), kernel_of(c[1]), {.dilations = {dilation}}, ir::fixed(x.dim(1)));
  const Value y = to_channels_first(add_bias(sums, c.optional(2)));
  return {
      c.word("activation", {"none", "silu", "swish"}) == "none" ? y : cast(map(widen(y), swish), y.dtype()),
      present};
}

/// The place in the whole input of each window's first greatest element.
Value pooled_places(Call& c, const Dims& shape) {
  const Value x = c[0];
  const Dims space = space_of(x), sizes = window_of(c);
  const std::vector<WindowAxis> windows = place_windows(space, sizes, sliding_of(c));
  const Axes axes = ir::axes_for(shape), taps = ir::axes_for(sizes);
  const auto source = [&](const Dims& tap) {
    Dims index;
    for (size_t i = 0; i < windows.size(); ++i) index.push_back(windows[i].source(axes[i + 2], tap[i]));
    return index;
  };
  const Dims index = source(ir::position(taps));
  const Expr pooled =
      to_channels_first(max_pool(to_channels_last(x), sizes, sliding_of(c))).at(ir::position(axes));
  const Expr element = x.at(Dims{axes[0], axes[1]} + index);
  const Expr is_best = is_float(x.dtype()) ? eq(element, pooled) | is_nan(element) : eq(element, pooled);
  const Value best =
      ir::compute(axes, {Reducer::ArgMax, taps, ir::cast(DType::Int32, ir::inside(index, space) & is_best)});
  const Dims place = source(ir::unflatten_index(index_of(best.at(ir::position(axes))), sizes));
  const Expr offset = c.flag("storage_order")
                          ? ir::flatten_index({place.rbegin(), place.rend()}, {space.rbegin(), space.rend()})
                          : ir::flatten_index(place, space);
  return ir::compute(axes, (axes[0] * x.dim(1) + axes[1]) * ir::product(space) + offset);
}

Values max_pooling(Call& c) {
  const Value y = to_channels_first(max_pool(to_channels_last(c[0]), window_of(c), sliding_of(c)));
  return c.wants(1) ? Values{y, pooled_places(c, y.shape())} : Values{y};
}

Value max_unpooling(Call& c) {
  const Value x = c[0];
  require_shape(c[1], x.shape(), "the indices");
  Dims shape{x.dim(0), x.dim(1)};
  // Windows as large as their input fit in any case, and give each axis its stride and padding.
  size_t axis = 2;
  for (const WindowAxis& window : place_windows(window_of(c), window_of(c), sliding_of(c))) {
    shape.push_back((x.dim(static_cast<int>(axis++)) - 1) * window.stride + window.size - window.before -
                    window.after);
  }
  if (c.has(2)) shape = c.sizes(2);
  const Axes axes = ir::axes_for(x.shape());
  const Dims place = ir::position(axes);
  return reshape(ir::scatter(zeros(x.dtype(), {ir::product(shape)}), axes, {c[1].at(place)}, x.at(place), {},
                             check_index(c[1].at(place), ir::product(shape), Bounds::CheckedFromZero)),
                 shape);
}

/// The p-norm of what `total` sums.
Value p_norm(Call& c, const std::function<Value(const Value&)>& total) {
  require_float(c[0], "the input");
  const double order = c.opset() < 2 ? c.real("p", 2) : static_cast<double>(c.count("p", 2));
  const Value sums = total(map(widen(c[0]), [&](const Expr& e) { return power(abs(e), order); }));
  return cast(map(sums, [&](const Expr& e) { return power(e, 1 / order); }), c[0].dtype());
}

Value lp_pooling(Call& c) {
  return p_norm(c, [&](const Value& x) {
    return to_channels_first(sum_pool(to_channels_last(x), window_of(c), sliding_of(c)));
  });
}

Value global_reduce(const Value& x, Reducer reducer) {
  return reduce(x, reducer, axis_range(2, x.rank()), true);
}

Value columns_to_image(Call& c) {
  const Value columns = c[0];
  const Dims space = c.sizes(1), block = c.sizes(2);
  const std::vector<WindowAxis> windows = place_windows(space, block, sliding_of(c));
  const Dims counts = map_to_vector(windows, &WindowAxis::output);
  require_shape(columns, {columns.dim(0), columns.dim(1), ir::product(counts)}, "the columns");
  const Dims flat{columns.dim(0), columns.dim(1) / ir::product(block), ir::product(block), columns.dim(2)};
  const Value blocks = reshape(transpose(reshape(columns, flat), {0, 3, 2, 1}),
                               Dims{flat[0]} + counts + block + Dims{flat[1]});
  return to_channels_first(overlap_add(blocks, windows, space));
}

}  // namespace

Sliding sliding_of(Call& call) {
  Sliding sliding{call.integers("strides"), call.integers("dilations")};
  const std::vector<int64_t> pads = call.integers("pads");
  for (const auto* list : {&std::as_const(sliding.strides), &std::as_const(sliding.dilations), &pads}) {
    for (int64_t value : *list) {
      if (value < 0 || value > ir::Symbols::kLargest)
        fail("a stride, a dilation or a pad cannot be {}", value);
    }
  }
  const std::string mode = call.word("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (mode.starts_with("SAME")) {
    sliding.padding = mode == "SAME_UPPER" ? Padding::SameUpper : Padding::SameLower;
  } else if (mode != "VALID") {
    sliding.before.assign(pads.begin(), pads.begin() + std::ssize(pads) / 2);
    sliding.after.assign(pads.begin() + std::ssize(pads) / 2, pads.end());
  }
  sliding.ceil_mode = call.flag("ceil_mode");
  return sliding;
}

Dims space_of(const Value& x) {
  if (x.rank() < 3) fail("a tensor of the shape {} has no spatial axis", describe(x.shape()));
  return part(x.shape(), 2, x.rank());
}

Value convolution(Call& call, const Value& x, const Value& weights, const Value& bias) {
  call.ignore({"kernel_shape"});
  const Value y = convolve(to_channels_last(x), kernel_of(weights), sliding_of(call), call.count("group", 1));
  return to_channels_first(add_bias(y, bias));
}

Value average_pooling(Call& call, const Value& x) {
  const Sliding sliding = sliding_of(call);
  const bool count_padding = call.flag("count_include_pad");
  for (const WindowAxis& axis : place_windows(space_of(x), window_of(call), sliding)) {
    if (!count_padding || !sliding.ceil_mode || axis.dilation.is(1)) continue;
    if (holds(axis.source(axis.output - 1, axis.size - 1) >= axis.input + axis.after)) {
      fail(
          "count_include_pad is not supported for a dilated window that overhangs the padding, since ONNX's "
          "tests count the overhang and its runtime does not");
    }
  }
  return to_channels_first(average_pool(to_channels_last(x), window_of(call), sliding, count_padding));
}

Value global_average(const Value& x) { return mean(x, axis_range(2, x.rank()), true); }

Table window_operators() {
  return {
      {"AveragePool", [](Call& c) { return average_pooling(c, c[0]); }},
      {"CausalConvWithState", causal_convolution},
      {"Col2Im", columns_to_image},
      {"Conv", [](Call& c) { return convolution(c, c[0], c[1], c.optional(2)); }},
      {"ConvTranspose", transposed_convolution},
      {"GlobalAveragePool", [](Call& c) { return global_average(c[0]); }},
      {"GlobalLpPool",
       [](Call& c) { return p_norm(c, [](const Value& x) { return global_reduce(x, Reducer::Sum); }); }},
      {"GlobalMaxPool", [](Call& c) { return global_reduce(c[0], Reducer::Max); }},
      {"LpPool", lp_pooling},
      {"MaxPool", max_pooling},
      {"MaxUnpool", max_unpooling},
      {"com.microsoft.FusedConv", fused_convolution},
  };
}

}  // namespace gingham::frontend::onnx
