#include <algorithm>

#include "frontend/layers/catalog.h"
#include "frontend/layers/normalization.h"
#include "frontend/layers/promotion.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// The inputs, converted to one type.
MaskedTensors operands(Call& call) {
  MaskedTensors tensors = call.masked_inputs();
  DType common = tensors[0].value.dtype();
  for (const MaskedTensor& tensor : tensors) common = promote(common, tensor.value.dtype());
  for (MaskedTensor& tensor : tensors)
    tensor.value = ops::cast(tensor.value, is_float(common) ? call.dtype() : common);
  return tensors;
}

/// The same at one rank: unlike in NumPy, an input gains axes after its batch.
MaskedTensors aligned_operands(Call& call) {
  MaskedTensors tensors = operands(call);
  int rank = 0;
  for (const MaskedTensor& tensor : tensors) rank = std::max(rank, tensor.value.rank());
  for (MaskedTensor& tensor : tensors) {
    if (tensor.value.rank() == rank || tensor.value.rank() == 0) continue;
    tensor = {ops::unsqueeze(tensor.value, ops::axis_range(1, 1 + rank - tensor.value.rank()))};
  }
  return tensors;
}

/// Up to Keras 3.3, the masks of a list of inputs never reach the layer's output.
bool loses_masks(const Call& call) { return call.since(3) && !call.since(3, 4); }

/// In Keras 2 a step counts if it does in every masked input; later, if it does in any input.
Value merge_masks(const Call& call, const MaskedTensors& tensors) {
  if (loses_masks(call)) return {};
  const bool any = call.since(3, 4);
  Value merged;
  for (const MaskedTensor& tensor : tensors) {
    if (!tensor.mask && any) return {};
    if (tensor.mask) merged = merged ? ops::zip(merged, tensor.mask, any ? ir::max : ir::min) : tensor.mask;
  }
  return merged;
}

using Combine = Expr (*)(const Expr&, const Expr&);

MaskedTensor fold(Call& call, const MaskedTensors& tensors, Combine combine) {
  Value y = tensors[0].value;
  for (size_t i = 1; i < tensors.size(); ++i) y = ops::zip(y, tensors[i].value, combine);
  return {y, merge_masks(call, tensors)};
}

Outputs average(Call& call) {
  const MaskedTensors tensors = aligned_operands(call);
  MaskedTensor sum = fold(call, tensors, ir::operator+);
  sum.value = ops::map(ops::cast(sum.value, call.dtype()),
                       [&](const Expr& x) { return x / static_cast<double>(tensors.size()); });
  return sum;
}

Outputs subtract(Call& call) {
  const MaskedTensors tensors = aligned_operands(call);
  if (tensors.size() != 2) fail("it takes two tensors, but is given {}", tensors.size());
  return fold(call, tensors, ir::operator-);
}

/// From Keras 3.4 a masked step is left out of the product.
Outputs multiply(Call& call) {
  MaskedTensors tensors = aligned_operands(call);
  const auto fill_masked = [](MaskedTensor& tensor, int fill) {
    if (!tensor.mask) return;
    tensor.value = ops::where(mask_for(tensor.mask, tensor.value), tensor.value,
                              ops::full(tensor.value.dtype(), {}, fill));
  };
  if (!call.since(3, 4)) return fold(call, tensors, ir::operator*);
  for (MaskedTensor& tensor : tensors) fill_masked(tensor, 1);
  MaskedTensor product = fold(call, tensors, ir::operator*);
  fill_masked(product, 0);
  return product;
}

/// From Keras 3.4 a masked step gives way to the other input's.
template <Combine Best>
Outputs extreme(Call& call) {
  const MaskedTensors tensors = aligned_operands(call);
  if (!call.since(3, 4)) return fold(call, tensors, Best);
  MaskedTensor best = tensors[0];
  for (size_t i = 1; i < tensors.size(); ++i) {
    MaskedTensor next = tensors[i];
    if (next.mask) next.value = ops::where(mask_for(next.mask, next.value), next.value, best.value);
    if (best.mask) best.value = ops::where(mask_for(best.mask, best.value), best.value, next.value);
    best = fold(call, {best, next}, Best);
  }
  return best;
}

Outputs concatenate(Call& call) {
  const MaskedTensors tensors = operands(call);
  const int rank = tensors[0].value.rank(), axis = ops::normalize_axis(call["axis"].integer(-1), rank);
  Values parts, masks;
  for (const MaskedTensor& tensor : tensors) parts.push_back(tensor.value);
  MaskedTensor joined{ops::concat(parts, axis)};
  if (loses_masks(call) ||
      std::ranges::none_of(tensors, [](const MaskedTensor& tensor) { return bool(tensor.mask); }))
    return joined;

  for (const MaskedTensor& tensor : tensors) {
    Dims shape = tensor.value.shape();
    shape.back() = 1;
    masks.push_back(tensor.mask ? ops::broadcast_to(mask_for(tensor.mask, tensor.value), shape)
                                : ops::full(DType::Bool, shape, true));
  }
  joined.mask = ops::reduce(ops::concat(masks, axis), call.since(3, 4) ? Reducer::Max : Reducer::Min, {-1});
  return joined;
}

Outputs dot(Call& call) {
  const MaskedTensors tensors = operands(call);
  const std::vector<int> listed = call["axes"].integers();
  if (tensors.size() != 2) fail("it takes two tensors, but is given {}", tensors.size());
  if (listed.empty() || listed.size() > 2) call["axes"].reject("one or two axes");
  // Earlier releases multiply such operands as stacks of matrices, or not, depending on the backend.
  if (!call.since(2, 3) && tensors[0].value.rank() > 3 && tensors[1].value.rank() > 3)
    fail("operands of more than three axes are not supported before Keras 2.3");

  // The result has the batch, then what is left of each operand.
  const Value& a = tensors[0].value;
  const Axis item(a.dim(0)), inner(a.dim(listed[0]));
  Axes kept{item};
  Expr term = 1;
  for (int side = 0; side < 2; ++side) {
    Value x = tensors[side].value;
    const int summed = ops::normalize_axis(listed[side % listed.size()], x.rank());
    if (summed == 0 || !ops::same_shape({x.dim(0), x.dim(summed)}, {item.extent(), inner.extent()})) {
      fail("the shapes {} and {} do not agree", ops::describe(a.shape()),
           ops::describe(tensors[1].value.shape()));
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
