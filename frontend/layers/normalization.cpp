#include "frontend/layers/normalization.h"

#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// The axes that `axis` lists, and the shapes of a weight that lies along them.
struct Along {
  Along(const Value& x, const std::vector<int>& given)
      : listed(ops::normalize_axes(given, x.rank())), axes(listed), broadcast(x.rank(), 1) {
    std::ranges::sort(axes);
    for (const int axis : axes) shape.push_back(broadcast[axis] = x.dim(axis));
  }

  Along(Call& call, const Value& x) : Along(x, listed_axes(call, x.rank())) {}

  Value place(const Value& weight) const { return weight ? ops::reshape(weight, broadcast) : weight; }

  std::vector<int> listed, axes;
  Dims shape, broadcast;
};

std::vector<Weight> gamma_and_beta(const Layer& layer) {
  const bool rms = layer["rms_scaling"].flag();
  std::vector<Weight> weights;
  if (layer["scale"].flag(true) || rms) weights.push_back({"gamma"});
  if (layer["center"].flag(true) && !rms) weights.push_back({"beta"});
  return weights;
}

std::vector<Weight> batch_norm_weights(const Layer& layer) {
  std::vector<Weight> weights = gamma_and_beta(layer);
  const bool renorm = layer["renorm"].flag();
  for (const auto name : words(renorm ? "moving_mean moving_variance moving_stddev renorm_mean renorm_stddev"
                                      : "moving_mean moving_variance")) {
    weights.push_back({std::string(name), "", false});
  }
  return weights;
}

Outputs batch_norm(Call& call) {
  const Value x = call.input();
  const Along along(call, x);
  const auto weight = [&](std::string_view name) {
    return along.place(call.weight(name, along.axes.size() == 1 ? along.shape : along.broadcast));
  };
  ops::Moments statistics{weight("moving_mean"), weight("moving_variance")};
  // This setting stands for mode 2 of Keras 1.
  if (call["batch_statistics"].flag() || (call.scope().training && call.layer().trainable())) {
    if (call.masked_input().mask || call["renorm"].flag())
      fail("training=True is not supported with a mask or renorm");
    std::vector<int> others = ops::axis_range(0, x.rank());
    std::erase_if(others, [&](int axis) { return std::ranges::count(along.axes, axis) > 0; });
    statistics = ops::moments(x, others);
  }
  return ops::batch_norm(x, statistics, weight("gamma"), weight("beta"), call["epsilon"].real(1e-3));
}

/// A layer's weight or an operation's argument, ready to broadcast.
Value parameter(Call& call, const Value& x, const Along& along, std::string_view name) {
  if (call.layer().kind->operation) {
    const Value given = call[name] ? ops::cast(call[name].tensor(), x.dtype()) : Value{};
    return given && given.rank() > 0 ? along.place(given) : given;
  }
  Dims shape;
  for (const int axis : call.since(3, 14) ? along.axes : along.listed) shape.push_back(x.dim(axis));
  return along.place(call.weight(name, shape));
}

Outputs layer_norm(Call& call) {
  const Value x = call.input();
  const Along along(call, x);
  const double epsilon = call["epsilon"].real(call.layer().kind->operation ? 1e-7 : 1e-3);
  const Value gamma = parameter(call, x, along, "gamma"), beta = parameter(call, x, along, "beta");
  if (!call["rms_scaling"].flag()) return ops::layer_norm(x, along.axes, gamma, beta, epsilon);
  // Despite its name this divides by the standard deviation; it only leaves the mean in.
  return ops::batch_norm(x, {ops::zeros(x.dtype(), {}), ops::moments(x, along.axes).variance}, gamma, {},
                         epsilon);
}

Outputs rms_norm(Call& call) {
  const Value x = call.input();
  const Along along(call, x);
  return ops::rms_norm(x, along.axes, parameter(call, x, along, "scale"),
                       call["epsilon"].real(call.layer().kind->operation ? 1e-7 : 1e-6));
}

Outputs group_norm(Call& call) {
  const Value x = call.input();
  const Along along(call, x);
  if (along.axes.size() != 1) call["axis"].reject("one axis");
  if (call.masked_input().mask && !call.since(3)) fail("a mask is not supported");
  const Expr groups = call["groups"].integer(32) == -1 ? along.shape[0] : Expr(call["groups"].size(32));
  return ops::group_norm(x, along.axes[0], groups, parameter(call, x, along, "gamma"),
                         parameter(call, x, along, "beta"), call["epsilon"].real(1e-3));
}

Outputs unit_norm(Call& call) {
  const Value x = call.input();
  return unit_length(x, listed_axes(call, x.rank()), call.since(3, 4) ? 1e-12 : 1e-6);
}

Outputs normalize(Call& call) {
  if (call["order"].integer(2) != 2) call["order"].reject("2");
  const Value x = call.input();
  const Along along(call, x);
  // TensorFlow's default of all axes comes as an empty list, and its epsilon bounds the square of the norm.
  return unit_length(x, along.axes.empty() ? ops::axis_range(0, x.rank()) : along.axes,
                     call.since(3) ? call["epsilon"].real(1e-7) : std::sqrt(call["epsilon"].real(1e-12)));
}

/// The statistics are in the configuration if they were given, and weights if they were learnt.
std::vector<Weight> statistics_weights(const Layer& layer) {
  if (layer["mean"]) return {};
  return {{"mean", "", false}, {"variance", "", false}, {"count", "", false}};
}

Outputs normalization(Call& call) {
  const Value x = call.input();
  // Here None means one mean and one variance for all elements.
  const Along along = call.is_none("axis") ? Along(x, {}) : Along(call, x);
  const auto statistic = [&](std::string_view name) {
    if (!call["mean"]) return along.place(call.weight(name, along.shape));
    Value given = ops::cast(call[name].tensor(), x.dtype());
    if (given.rank() > along.shape.size()) given = ops::squeeze(given);
    return along.place(ops::broadcast_to(given, along.shape));
  };
  const Value mean = statistic("mean");
  const Value spread =
      ops::map(statistic("variance"), [](const Expr& v) { return ir::max(ir::sqrt(v), 1e-7); });
  return call["invert"].flag() ? ops::affine(x, spread, mean) : ops::divide(ops::subtract(x, mean), spread);
}

Outputs rescaling(Call& call) {
  const Value x = call.input();
  const auto given = [&](std::string_view key) { return call[key] ? call[key].tensor() : Value{}; };
  return ops::affine(x, given("scale"), given("offset"));
}

}  // namespace

Value unit_length(const Value& x, const std::vector<int>& axes, double least) {
  const Value squares = ops::reduce(ops::multiply(x, x), Reducer::Sum, axes, true);
  return ops::zip(x, squares,
                  [&](const Expr& e, const Expr& sum) { return e / ir::max(ir::sqrt(sum), least); });
}

void add_normalization(Kinds& kinds) {
  kinds.add({"BatchNormalization", batch_norm, batch_norm_weights, Masks::Kept,
             "center scale momentum synchronized fused renorm renorm_clipping renorm_momentum",
             "inputs training mask"});
  kinds.add({"LayerNormalization", layer_norm, gamma_and_beta, Masks::Kept, "center scale"});
  kinds.add({"GroupNormalization", group_norm, gamma_and_beta, Masks::Kept, "center scale"});
  kinds.add({"RMSNormalization", rms_norm, [](const Layer&) { return std::vector<Weight>{{"scale"}}; },
             Masks::Dropped, "", "x"});
  kinds.add({"UnitNormalization", unit_norm, nullptr, Masks::Kept});
  kinds.add({"Normalization", normalization, statistics_weights, Masks::KeptSinceKeras3});
  kinds.add({"Rescaling", rescaling, nullptr, Masks::KeptSinceKeras3});
  kinds.add_operation("LayerNorm", "x gamma beta", layer_norm);
  kinds.add_operation("RMSNorm", "x scale", rms_norm);
  kinds.add_operation("Normalize", "x", normalize);
}

}  // namespace gingham::frontend::layers
