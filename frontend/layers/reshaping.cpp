#include "frontend/layers/catalog.h"
#include "frontend/layers/images.h"

namespace gingham::frontend::layers {
namespace {

Outputs flatten(Call& call) {
  Value x = call.masked_input().value;
  if (channels_first(call) && x.rank() > 1) x = ops::to_channels_last(x);
  const Expr batch = x.dim(0);
  return ops::reshape(x, {batch, ir::product({x.shape().begin() + 1, x.shape().end()})});
}

Outputs reshape(Call& call) {
  const Value x = call.masked_input().value;
  const Dims shape = call.dims(call["target_shape"]);
  // Worked out for one item, so that it does not depend on the batch.
  const Value item = ops::reshape(ops::take(x, 0, 0), shape);
  return ops::reshape(x, Dims{x.dim(0)} + item.shape());
}

Outputs permute(Call& call) {
  std::vector<int> order = call["dims"].integers();
  order.insert(order.begin(), 0);
  return ops::transpose(call.masked_input().value, order);
}

Outputs repeat_vector(Call& call) {
  const Value x = call.masked_input().value;
  ops::require_rank(x, 2, "the input");
  return ops::broadcast_to(ops::unsqueeze(x, {1}), {x.dim(0), call["n"].size(), x.dim(1)});
}

/// Adds to, or with a `sign` of -1 takes from, both ends of each spatial axis.
Value change_borders(Call& call, const Setting& amounts, int sign) {
  const int rank = call.spatial_rank();
  Dims before(rank + 2, 0), after = before;
  for (int axis = 0; axis < rank; ++axis) {
    const Setting pair = rank > 1 && amounts.is<Datum::List>() ? amounts.at(axis) : amounts;
    before[axis + 1] = sign * (pair.is<Datum::List>() ? pair.at(0) : pair).integer();
    after[axis + 1] = sign * (pair.is<Datum::List>() ? pair.at(1) : pair).integer();
  }
  return with_channels_last(call, call.masked_input().value, rank,
                            [&](const Value& x) { return ops::pad(x, before, after); });
}

Outputs up_sampling(Call& call) {
  const int rank = call.spatial_rank();
  const std::vector<int64_t> factors = call["size"].sizes(rank, 2);
  const Setting method = call["interpolation"];
  const bool interpolates = rank == 2 && method && !method.is("nearest");
  return with_channels_last(
      call, interpolates ? resized_input(call) : call.masked_input().value, rank, [&](Value x) {
        if (interpolates) {
          ops::Resizing resizing = tensorflow_resizing(method, false);
          if (call.scope().release.standalone) resizing.coordinates = ops::Coordinates::Asymmetric;
          return ops::resize(x, {{1, x.dim(1) * factors[0]}, {2, x.dim(2) * factors[1]}}, resizing);
        }
        for (int axis = 0; axis < rank; ++axis) x = ops::repeat(x, axis + 1, factors[axis]);
        return x;
      });
}

}  // namespace

void add_reshaping(Kinds& kinds) {
  kinds.add({"Flatten", flatten});
  kinds.add({"Reshape", reshape});
  kinds.add({"Permute", permute});
  kinds.add({"RepeatVector", repeat_vector});
  kinds.add_ranks({"ZeroPadding#D", [](Call& call) { return change_borders(call, call["padding"], 1); }});
  kinds.add_ranks({"Cropping#D", [](Call& call) { return change_borders(call, call["cropping"], -1); }});
  kinds.add_ranks({"UpSampling#D", up_sampling});
}

}  // namespace gingham::frontend::layers
