#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

/// A parameter whose axes begin at the channels of `x`.
Value per_channel(const Value& parameter, const Value& x) {
  return along(parameter, axis_range(1, 1 + parameter.rank()), x.rank());
}

Value inverse_deviation(const Value& variance, double epsilon) {
  return map(variance, [&](const Expr& e) { return 1.0 / sqrt(e + epsilon); });
}

Values batch_normalization(Call& c) {
  const Value x = c[0].rank() == 1 ? unsqueeze(c[0], {1}) : c[0];
  const bool training = c.flag("training_mode");
  std::vector<int> axes = axis_range(0, x.rank());
  std::erase(axes, 1);
  const Moments used = training ? moments(x, axes) : Moments{per_channel(c[3], x), per_channel(c[4], x)};
  const Value y = batch_norm(x, used, per_channel(c[1], x), per_channel(c[2], x), c.real("epsilon", 1e-5));
  Values results{reshape(y, c[0].shape())};
  const double momentum = c.real("momentum", 0.9);
  const auto update = [&](const Value& before, const Value& now) {
    results.push_back(zip(before, cast(reshape(now, before.shape()), before.dtype()),
                          [&](const Expr& a, const Expr& b) { return a * momentum + b * (1 - momentum); }));
  };
  if (training) {
    update(c[3], used.mean);
    update(c[4], used.variance);
  }
  return results;
}

Value instance_normalization(Call& c) {
  return layer_norm(c[0], axis_range(2, c[0].rank()), per_channel(c[1], c[0]), per_channel(c[2], c[0]),
                    c.real("epsilon", 1e-5));
}

Value group_normalization(Call& c) {
  const Value x = c[0];
  const int64_t groups = c.count("num_groups");
  // Before opset 21 the parameters are for groups, not for channels.
  const auto spread = [&](const Value& parameter) {
    const bool by_group = c.opset() < 21 && holds(eq(parameter.dim(0), groups));
    return per_channel(by_group ? repeat(parameter, 0, x.dim(1) / groups) : parameter, x);
  };
  return group_norm(x, 1, groups, spread(c[1]), spread(c[2]), c.real("epsilon", 1e-5));
}

Value fused_group_norm(Call& c) {
  const int axis = c.flag("channels_last", true) ? -1 : 1, rank = c[0].rank();
  const Value y = group_norm(c[0], axis, c.count("groups"), along(c[1], {axis}, rank),
                             along(c[2], {axis}, rank), c.real("epsilon", 1e-5));
  return c.flag("activation") ? map(y, swish) : y;
}

/// The result, the mean and the inverse deviation.
Values normalize_layer(const Value& x, int axis, const Value& scale, const Value& shift, double epsilon) {
  const std::vector<int> axes = axis_range(axis, x.rank());
  const Moments statistics = moments(x, axes);
  return {layer_norm(x, axes, scale, shift, epsilon), cast(statistics.mean, DType::Float32),
          cast(inverse_deviation(statistics.variance, epsilon), DType::Float32)};
}

/// The result and the inverse root mean square.
Values normalize_root_mean_square(const Value& x, int axis, const Value& scale, double epsilon) {
  const std::vector<int> axes = axis_range(axis, x.rank());
  const Value mean_square = mean(multiply(widen(x), widen(x)), axes, true);
  return {cast(rms_norm(x, axes, scale, epsilon), scale.dtype()),
          cast(inverse_deviation(mean_square, epsilon), DType::Float32)};
}

Values layer_normalization(Call& c) {
  return normalize_layer(c[0], c.axis(c[0].rank(), -1), c[1], c.optional(2), c.real("epsilon", 1e-5));
}

Values rms_normalization(Call& c) {
  return normalize_root_mean_square(c[0], c.axis(c[0].rank(), -1), c[1], c.real("epsilon", 1e-5));
}

Values skip_layer_normalization(Call& c) {
  const Value total = add_bias(add(c[0], c[1]), c.optional(4));
  Values results = normalize_layer(total, total.rank() - 1, c[2], c.optional(3), c.real("epsilon", 1e-12));
  results.push_back(total);
  return results;
}

Values skip_rms_normalization(Call& c) {
  const Value total = add_bias(add(c[0], c[1]), c.optional(3));
  const Values results = normalize_root_mean_square(total, total.rank() - 1, c[2], c.real("epsilon", 1e-12));
  return {results[0], zeros(DType::Float32, results[1].shape()), results[1], total};
}

Values embed_layer_normalization(Call& c) {
  return embed_and_normalize(c, [&](int input) { return c[input]; }, c.optional(8));
}

Value mean_variance_normalization(Call& c) {
  // Before opset 9, flags say whether the channels share their statistics and whether to divide.
  std::vector<int> axes =
      c.axes(1).value_or(c.flag("across_channels") ? std::vector{0, 1, 2, 3} : std::vector{0, 2, 3});
  if (axes.empty()) axes = axis_range(0, c[0].rank());
  const Moments statistics = moments(c[0], axes);
  const Value centred = subtract(widen(c[0]), statistics.mean);
  if (!c.flag("normalize_variance", true)) return cast(centred, c[0].dtype());
  const double epsilon = c.real("epsilon", 1e-9);
  const Value deviation = map(statistics.variance, [&](const Expr& e) { return sqrt(e) + epsilon; });
  return cast(divide(centred, deviation), c[0].dtype());
}

Value lp_normalization(Call& c) {
  const int64_t order = c.integer("p", 2);
  if (order != 1 && order != 2) fail("p must be 1 or 2, but is {}", order);
  const Value x = widen(c[0]);
  const Value total =
      reduce(order == 1 ? map(x, ir::abs) : multiply(x, x), Reducer::Sum, {c.axis(x.rank(), -1)}, true);
  const auto scaled = [](const Expr& e, const Expr& norm) { return select(eq(norm, 0), 0.0, e / norm); };
  return cast(zip(x, order == 1 ? total : map(total, ir::sqrt), scaled), c[0].dtype());
}

Value local_response_normalization(Call& c) {
  const Value x = widen(c[0]);
  const int channels = normalize_axis(1, x.rank());
  const int64_t size = c.count("size");
  const Axes axes = ir::axes_for(x.shape());
  const Axis tap{size};
  Dims index = ir::position(axes);
  index[channels] = index[channels] + tap - (size - 1) / 2;
  const Value squares = ir::compute(axes, ir::sum({tap}, multiply(x, x).at(index)));
  const double alpha = c.real("alpha", 1e-4) / static_cast<double>(size);
  const double beta = c.real("beta", 0.75), bias = c.real("bias", 1);
  const auto damped = [&](const Expr& e, const Expr& total) { return e * pow(total * alpha + bias, -beta); };
  return cast(zip(x, squares, damped), c[0].dtype());
}

}  // namespace

Values embed_and_normalize(Call& call, const std::function<Value(int)>& weights, const Value& position_ids) {
  const Value ids = call[0], table = weights(3);
  require_rank(ids, 2, "the token ids");
  const Value positions = position_ids ? gather(table, position_ids, 0, Bounds::CheckedFromZero)
                                       : narrow(table, 0, 0, ids.dim(1));
  if (!position_ids && holds(ids.dim(1) > table.dim(0))) {
    fail("there are {} tokens, but only {} positions", ir::size_hint(ids.dim(1)),
         ir::size_hint(table.dim(0)));
  }
  Value total = add(gather(weights(2), ids, 0, Bounds::CheckedFromZero), positions);
  if (call.has(1) && call.has(4)) total = add(total, gather(weights(4), call[1], 0, Bounds::CheckedFromZero));
  call.ignore({"mask_index_type"});
  const Value lengths = call.has(7)
                            ? reduce(cast(cast(call[7], DType::Bool), DType::Int32), Reducer::Sum, {1})
                            : zeros(DType::Int32, {ids.dim(0)});
  return {layer_norm(total, {-1}, weights(5), weights(6), call.real("epsilon", 1e-12)), lengths, total};
}

Table norm_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft.GroupNorm", fused_group_norm},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization},
  };
}

}  // namespace gingham::frontend::onnx
