#include "codegen/memory/buffers.h"

#include <algorithm>
#include <bit>

#include "support/fail.h"

namespace gingham::codegen {

DType computed_type(DType dtype, const Target& target) {
  if (is_soft_float(dtype, target)) return DType::UInt64;
  if (dtype == DType::Float64 && !target.features.fp64)
    fail(
        "the model computes in float64, and the device has neither that nor 64-bit integers; choose another");
  // See ir/transforms/narrow_integers.h.
  if ((dtype == DType::Int64 || dtype == DType::UInt64) && !target.features.int64)
    return dtype == DType::Int64 ? DType::Int32 : DType::UInt32;
  if (dtype == DType::Bool || bits(dtype) >= 32) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

DType written_type(DType dtype, const Target& target) {
  if (dtype == DType::Bool) return DType::Int32;
  return is_soft_float(dtype, target) ? dtype : computed_type(dtype, target);
}

int Buffers::add(Buffer::Kind kind, DType dtype, const Expr& elements) {
  // Kernels write whole words, but read narrow types as they are.
  const bool read_only = kind == Buffer::Kind::Input || kind == Buffer::Kind::Constant;
  return add_stored(kind, read_only && bits(dtype) < 32 ? dtype : written_type(dtype, target_), elements);
}

int Buffers::activation(const Value& value) {
  const Expr elements = product(value.shape());
  if (!precision_.narrows_result(value) || !can_check_ranges())
    return add(Buffer::Kind::Activation, value.dtype(), elements);
  const int id = add_stored(Buffer::Kind::Activation, storage().floats, elements);
  if (storage().floats == DType::Float16)
    all_[id].range_check = range_check(RangeCheck::Kind::Float16, value.node().origin);
  return id;
}

bool Buffers::can_check_ranges() const {
  // With fewer, fusion uses them all; see binding_budget().
  constexpr int kFewestBindings = 8;
  return target_.limits.bindings >= kFewestBindings;
}

int Buffers::range_check(RangeCheck::Kind kind, const std::string& layer) {
  constexpr int kGpuSlots = 32;
  if (range_checks_.empty()) range_words_ = add(Buffer::Kind::Activation, DType::Int32, 1);
  range_checks_.push_back({kind, layer, range_checks_.empty() ? 0 : range_checks_.back().end(),
                           target_.family.cpu ? 1 : kGpuSlots});
  return static_cast<int>(range_checks_.size()) - 1;
}

int Buffers::add_stored(Buffer::Kind kind, DType stored, const Expr& elements) {
  Buffer buffer{kind, stored, elements};
  const uint64_t most_bytes =
      std::min({target_.limits.binding_bytes, target_.limits.allocation_bytes, int64_t{1} << 33});
  buffer.bank_elements =
      std::min(static_cast<int64_t>(std::bit_floor(most_bytes)) * 8 / bits(stored), int64_t{1} << 30);
  if (kind != Buffer::Kind::Local && !holds(elements <= buffer.bank_elements)) {
    if (!holds(elements < int64_t{1} << 31))
      fail("a tensor has {} elements, and a device addresses fewer than 2^31", size_hint(elements));
    buffer.banks = static_cast<int>(fixed(ceil_div(elements, buffer.bank_elements)));
  }
  all_.push_back(std::move(buffer));
  return static_cast<int>(all_.size()) - 1;
}

int Buffers::constant(const Value& value) {
  if (const auto found = constants_.find(value); found != constants_.end()) return found->second;
  const DType dtype = depends_on_parameters(value)         ? written_type(value.dtype(), target_)
                      : precision_.narrows_constant(value) ? storage().floats
                                                           : value.dtype();
  const int id = add(Buffer::Kind::Constant, dtype, product(value.shape()));
  all_[id].recipe = value;
  return constants_[value] = id;
}

}  // namespace gingham::codegen
