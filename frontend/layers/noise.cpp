// Dropout and noise, which act only where the model calls the layer with training=True.

#include "frontend/layers/catalog.h"
#include "frontend/ops/random.h"

namespace gingham::frontend::layers {
namespace {

Value uniform_noise(Call& call, const Dims& shape) {
  return ops::random_uniform(call.scope().trace, call.scope().path, call.dtype(), shape);
}

Value normal_noise(Call& call, const Dims& shape) {
  return ops::random_normal(call.scope().trace, call.scope().path, call.dtype(), shape);
}

double drop_rate(Call& call, std::string_view key = "rate") {
  const double rate = call[key].real();
  if (!(rate >= 0 && rate < 1)) call[key].reject("at least 0 and below 1");
  return rate;
}

/// Elements share their fate along each axis where `noise_shape` has 1.
Value drop(Call& call, const Dims& noise_shape, double rate) {
  return ops::zip(call.input(), uniform_noise(call, noise_shape), [&](const Expr& x, const Expr& draw) {
    return ir::select(draw >= rate, x / (1 - rate), ops::number(x, 0));
  });
}

Dims noise_shape(Call& call) {
  Dims shape = call.input().shape();
  const std::vector<Setting> given = call["noise_shape"].items();
  if (given.size() > shape.size()) call["noise_shape"].reject("no longer than the input's shape");
  if (!given.empty()) shape.erase(shape.begin(), shape.end() - std::ssize(given));
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) shape[i] = given[i].size();
  }
  return shape;
}

Outputs dropout(Call& call) { return drop(call, noise_shape(call), drop_rate(call)); }

Outputs spatial_dropout(Call& call) {
  const Value x = call.input();
  ops::require_rank(x, call.spatial_rank() + 2, "the input");
  Dims shape(x.rank(), 1);
  for (const int axis : {0, channels_first(call) ? 1 : x.rank() - 1}) shape[axis] = x.dim(axis);
  return drop(call, shape, drop_rate(call));
}

Outputs stochastic_depth(Call& call) {
  Dims shape{call.input().dim(0)};
  shape.resize(call.input().rank(), 1);
  return drop(call, shape, drop_rate(call, "drop_path_rate"));
}

Outputs alpha_dropout(Call& call) {
  const double rate = drop_rate(call), low = -1.7580993408473766;  // Where SELU saturates.
  const double scale = 1 / std::sqrt((1 - rate) * (1 + rate * low * low));
  return ops::zip(call.input(), uniform_noise(call, noise_shape(call)), [&](const Expr& x, const Expr& draw) {
    return ir::select(draw >= rate, x, ops::number(x, low)) * scale - scale * low * rate;
  });
}

Outputs gaussian_dropout(Call& call) {
  const double rate = drop_rate(call);
  return ops::zip(
      call.input(), normal_noise(call, call.input().shape()),
      [&](const Expr& x, const Expr& draw) { return x * (draw * std::sqrt(rate / (1 - rate)) + 1.0); });
}

Outputs gaussian_noise(Call& call) {
  return ops::zip(call.input(), normal_noise(call, call.input().shape()),
                  [&](const Expr& x, const Expr& draw) { return x + draw * call["stddev"].real(); });
}

Kind noise(std::string name, Outputs (*lower)(Call&)) {
  return {std::move(name),
          [lower](Call& call) { return call.scope().training ? lower(call) : call.masked_inputs(); },
          nullptr,
          Masks::Kept,
          "rate noise_shape stddev data_format drop_path_rate",
          "inputs training"};
}

}  // namespace

void add_noise(Kinds& kinds) {
  kinds.add(noise("Dropout", dropout));
  kinds.add_ranks(noise("SpatialDropout#D", spatial_dropout));
  kinds.add(noise("AlphaDropout", alpha_dropout));
  kinds.add(noise("GaussianDropout", gaussian_dropout));
  kinds.add(noise("GaussianNoise", gaussian_noise));
  // ConvNeXt's own, in keras.applications.
  kinds.add(noise("StochasticDepth", stochastic_depth));
}

}  // namespace gingham::frontend::layers
