#include "runtime/variants.h"

#include <map>

#include "ir/build.h"

namespace gingham::runtime {

ShapeClass::ShapeClass(std::span<const Tensor> inputs, const std::vector<std::vector<bool>>& changing)
    : contents_(inputs.size()) {
  // Sizes of 0 and 1 stay fixed: they change what broadcasting means, and which kernels are best.
  constexpr int64_t kLeast = 2;
  std::map<int64_t, ir::Expr> by_value;
  for (size_t i = 0; i < inputs.size(); ++i) {
    ir::TensorType& type = types_.emplace_back(ir::TensorType{inputs[i].dtype()});
    for (const int64_t size : inputs[i].shape()) {
      const bool symbolic = !changing.empty() && changing[i][type.shape.size()] && size >= kLeast &&
                            size <= ir::Symbols::kLargest;
      if (symbolic && !by_value.contains(size)) by_value[size] = symbols_->add(size, kLeast);
      type.shape.push_back(symbolic ? by_value[size] : ir::Expr(size));
    }
  }
}

ir::Values ShapeClass::placeholders() const {
  ir::Values values;
  for (const ir::TensorType& type : types_)
    values.push_back(ir::input("input " + std::to_string(values.size()), type));
  return values;
}

void ShapeClass::note_content(const ir::Trace& trace, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (trace.depends_on_content(i)) contents_[i] = hash_bytes(inputs[i].bytes());
  }
}

std::optional<std::vector<int64_t>> ShapeClass::match(std::span<const Tensor> inputs) const {
  if (inputs.size() != types_.size()) return {};
  std::vector<int64_t> values(symbols_->values().size(), -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape();
    if (inputs[i].dtype() != types_[i].dtype || shape.size() != types_[i].shape.size()) return {};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const ir::Expr& size = types_[i].shape[axis];
      int64_t expected = size->value.integer;
      if (size.op() == ir::Op::Symbol) {
        int64_t& value = values[size->value.integer];
        expected = value = value < 0 ? shape[axis] : value;
      }
      if (shape[axis] != expected) return {};
    }
    if (contents_[i] && *contents_[i] != hash_bytes(inputs[i].bytes())) return {};
  }
  return symbols_->admits(values) ? std::optional(std::move(values)) : std::nullopt;
}

const std::vector<std::vector<bool>>& ShapeHistory::note(std::span<const Tensor> inputs) {
  last_.resize(inputs.size());
  changing_.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape();
    if (shape.size() != last_[i].size()) {
      changing_[i].assign(shape.size(), false);
    } else {
      for (size_t axis = 0; axis < shape.size(); ++axis)
        changing_[i][axis] = changing_[i][axis] || shape[axis] != last_[i][axis];
    }
    last_[i] = shape;
  }
  return changing_;
}

}  // namespace gingham::runtime
