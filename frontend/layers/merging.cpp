#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/layers/normalization.h"
#include "frontend/layers/promotion.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// The inputs, converted to one type.
MaskedTensors operands(Call& call) {
  MaskedTensors flows = call.flows();
  DType common = flows[0].value.dtype();
  for (const MaskedTensor& flow : flows) common = promote(common, flow.value.dtype());
  for (MaskedTensor& flow : flows)
    flow.value = ops::cast(flow.value, is_float(common) ? call.dtype() : common);
  return flows;
}

/// The same at one rank: unlike in NumPy, an input gains axes after its batch.
MaskedTensors aligned_operands(Call& call) {
  MaskedTensors flows = operands(call);
  int rank = 0;
  for (const MaskedTensor& flow : flows) rank = std::max(rank, flow.value.rank());
  for (MaskedTensor& flow : flows) {
    if (flow.value.rank() == rank || flow.value.rank() == 0) continue;
    flow = {ops::unsqueeze(flow.value, ops::axis_range(1, 1 + rank - flow.value.rank()))};
  }
  return flows;
}

/// Up to Keras 3.3, the masks of a list of inputs never reach the layer's output.
bool loses_masks(const Call& call) { return call.since(3) && !call.since(3, 4); }

/// In Keras 2 a step counts if it does in every masked input; later, if it does in any input.
Value merge_masks(const Call& call, const MaskedTensors& flows) {
  if (loses_masks(call)) return {};
  const bool any = call.since(3, 4);
  Value merged;
  for (const MaskedTensor& flow : flows) {
    if (!flow.mask && any) return {};
    if (flow.mask) merged = merged ? ops::zip(merged, flow.mask, any ? ir::max : ir::min) : flow.mask;
  }
  return merged;
}

using Combine = Expr (*)(const Expr&, const Expr&);

MaskedTensor fold(Call& call, const MaskedTensors& flows, Combine combine) {
  Value y = flows[0].value;
  for (size_t i = 1; i < flows.size(); ++i) y = ops::zip(y, flows[i].value, combine);
  return {y, merge_masks(call, flows)};
}

Outputs average(Call& call) {
  const MaskedTensors flows = aligned_operands(call);
  MaskedTensor sum = fold(call, flows, ir::operator+);
  sum.value = ops::map(ops::cast(sum.value, call.dtype()),
                       [&](const Expr& x) { return x / static_cast<double>(flows.size()); });
  return sum;
}

Outputs subtract(Call& call) {
  const MaskedTensors flows = aligned_operands(call);
  if (flows.size() != 2) fail("it takes two tensors, but is given {}", flows.size());
  return fold(call, flows, ir::operator-);
}

/// From Keras 3.4 a masked step is left out of the product.
Outputs multiply(Call& call) {
  MaskedTensors flows = aligned_operands(call);
  const auto fill_masked = [](MaskedTensor& flow, int fill) {
    if (!flow.mask) return;
    flow.value =
        ops::where(mask_for(flow.mask, flow.value), flow.value, ops::full(flow.value.dtype(), {}, fill));
  };
  if (!call.since(3, 4)) return fold(call, flows, ir::operator*);
  for (MaskedTensor& flow : flows) fill_masked(flow, 1);
  MaskedTensor product = fold(call, flows, ir::operator*);
  fill_masked(product, 0);
  return product;
}

/// From Keras 3.4 a masked step gives way to the other input's.
template <Combine Best>
Outputs extreme(Call& call) {
  const MaskedTensors flows = aligned_operands(call);
  if (!call.since(3, 4)) return fold(call, flows, Best);
  MaskedTensor best = flows[0];
  for (size_t i = 1; i < flows.size(); ++i) {
    MaskedTensor next = flows[i];
    if (next.mask) next.value = ops::where(mask_for(next.mask, next.value), next.value, best.value);
    if (best.mask) best.value = ops::where(mask_for(best.mask, best.value), best.value, next.value);
    best = fold(call, {best, next}, Best);
  }
  return best;
}

Outputs concatenate(Call& call) {
  const MaskedTensors flows = operands(call);
  const int rank = flows[0].value.rank(), axis = ops::normalize_axis(call["axis"].integer(-1), rank);
  Values parts, masks;
  for (const MaskedTensor& flow : flows) parts.push_back(flow.value);
  MaskedTensor joined{ops::concat(parts, axis)};
  if (loses_masks(call) ||
      std::ranges::none_of(flows, [](const MaskedTensor& flow) { return bool(flow.mask); }))
    return joined;

  for (const MaskedTensor& flow : flows) {
    Dims shape = flow.value.shape();
    shape.back() = 1;
    masks.push_back(flow.mask ? ops::broadcast_to(mask_for(flow.mask, flow.value), shape)
                              : ops::full(DType::Bool, shape, true));
  }
  joined.mask = ops::reduce(ops::concat(masks, axis), call.since(3, 4) ? Reducer::Max : Reducer::Min, {-1});
  return joined;
}

Outputs dot(Call& call) {
  const MaskedTensors flows = operands(call);
  const std::vector<int> listed = call["axes"].integers();
  if (flows.size() != 2) fail("it takes two tensors, but is given {}", flows.size());
  if (listed.empty() || listed.size() > 2) call["axes"].reject("one or two axes");
  // Earlier releases multiply such operands as stacks of matrices, or not, depending on the backend.
  if (!call.since(2, 3) && flows[0].value.rank() > 3 && flows[1].value.rank() > 3)
    fail("operands of more than three axes are not supported before Keras 2.3");

  // The result has the batch, then what is left of each operand.
  const Value& a = flows[0].value;
  const Axis item(a.dim(0)), inner(a.dim(listed[0]));
  Axes kept{item};
  Expr term = 1;
  for (int side = 0; side < 2; ++side) {
    Value x = flows[side].value;
    const int summed = ops::normalize_axis(listed[side % listed.size()], x.rank());
    if (summed == 0 || !ops::same_shape({x.dim(0), x.dim(summed)}, {item.extent(), inner.extent()})) {
      fail("the shapes {} and {} do not agree", ops::describe(a.shape()),
           ops::describe(flows[1].value.shape()));
    }
    if (call["normalize"].flag())
      x = unit_length(ops::cast(x, call.dtype()), {summed}, call.since(3) ? 1e-7 : 1e-6);
    Dims index{item};
    for (int axis = 1; axis < x.rank(); ++axis) {
      index.push_back(axis == summed ? inner : kept.emplace_back(x.dim(axis)));
    }
    term = side == 0 ? x.at(index) : term * x.at(index);
  }
  if (kept.size() == 1) kept.emplace_back(1);
  return ir::compute(kept, ir::sum({inner}, term));
}

}  // namespace

void add_merging(Kinds& kinds) {
  kinds.add({"Add", [](Call& call) { return fold(call, aligned_operands(call), ir::operator+); }});
  kinds.add({"Subtract", subtract});
  kinds.add({"Multiply", multiply});
  kinds.add({"Average", average});
  kinds.add({"Maximum", extreme<ir::max>});
  kinds.add({"Minimum", extreme<ir::min>});
  kinds.add({"Concatenate", concatenate});
  kinds.add({"Dot", dot});
}

}  // namespace gingham::frontend::layers
