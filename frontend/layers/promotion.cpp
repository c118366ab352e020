#include "frontend/layers/promotion.h"

#include <algorithm>

namespace gingham::frontend::layers {
namespace {

/// Whether tensors are among the items, at any depth.
bool holds_tensors(const Setting& setting) {
  return setting.is<MaskedTensor>() ||
         (setting.is<Datum::List>() && std::ranges::any_of(setting.items(), holds_tensors));
}

/// A list with tensors in it stands for their stack.
Value to_tensor(const Setting& setting) {
  return setting.is<MaskedTensor>() ? setting.tensor() : ops::stack(common_tensors(setting.items()), 0);
}

}  // namespace

DType promote(DType a, DType b) {
  const DType wider = std::max(a, b), other = std::min(a, b);
  if (is_float(wider) || is_signed(wider) || !is_signed(other)) return wider;
  return bits(wider) < 32 ? DType::Int32 : DType::Int64;
}

Values common_tensors(const std::vector<Setting>& operands) {
  std::optional<DType> strong;
  DType weak = DType::Bool;
  Values tensors;
  for (const Setting& operand : operands) {
    const Value& tensor = tensors.emplace_back(holds_tensors(operand) ? to_tensor(operand) : Value{});
    if (tensor) strong = promote(strong.value_or(tensor.dtype()), tensor.dtype());
    if (!tensor) weak = promote(weak, operand.array().dtype());
  }
  const bool weak_wins = !strong || strong == DType::Bool || (is_float(weak) && !is_float(*strong));
  const DType common = widened(weak_wins ? weak : *strong);
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = tensors[i] ? ops::cast(tensors[i], common) : ir::constant(operands[i].array(common));
  }
  return tensors;
}

Value as_float(const Value& x) { return is_float(x.dtype()) ? x : ops::cast(x, DType::Float32); }

}  // namespace gingham::frontend::layers
