#pragma once

#include "codegen/memory/precision.h"
#include "codegen/range_check.h"
#include "ir/target.h"

namespace gingham::codegen {

/// A range of memory that holds elements of one type.
struct Buffer {
  enum class Kind {
    Activation,
    /// Written by the host or the weights' loader, never by a kernel.
    Input,
    Constant,
    /// A tile in one work-group's local memory.
    Local,
  };

  Kind kind;
  DType stored;
  Expr elements;
  /// A constant's elements, in row-major order.
  Value recipe;
  /// A buffer too large for one binding is split into banks of this many elements, each bound on its own.
  int64_t bank_elements = 0;
  int banks = 1;
  /// For float16 activations: their position among the range checks.
  std::optional<int> range_check;
};

/// Whether this is a Float64 that kernels compute with as the UInt64 of its bits; see soft_float.h.
inline bool is_soft_float(DType dtype, const Target& target) {
  return dtype == DType::Float64 && !target.features.fp64 && target.features.int64;
}

/// The type that kernels compute a tensor's elements in: 32 bits at least, and 64 only if the device has
/// them.
DType computed_type(DType dtype, const Target& target);

/// The type that kernels store a result of this type as: whole 32- or 64-bit words.
DType written_type(DType dtype, const Target& target);

/// All the buffers of a program.
class Buffers {
 public:
  Buffers(const Target& target, Storage storage) : target_(target), precision_(std::move(storage)) {}

  /// Each graph is studied before its tensors get buffers.
  void study(const Values& values) { precision_.study(values); }
  const Storage& storage() const { return precision_.storage(); }

  int add(Buffer::Kind kind, DType dtype, const Expr& elements);
  int add_stored(Buffer::Kind kind, DType stored, const Expr& elements);
  /// A new buffer for a tensor that passes between kernels, of 16 bits if the storage says so.
  int activation(const Value& value);
  /// The buffer of a constant, made at its first use.
  int constant(const Value& value);

  const Buffer& operator[](int id) const { return all_[id]; }

  /// Whether kernels have a binding to spare for the words of range checks.
  bool can_check_ranges() const;
  /// Adds a range check, and returns its position.
  int range_check(RangeCheck::Kind kind, const std::string& layer);
  const std::vector<RangeCheck>& range_checks() const { return range_checks_; }
  /// The buffer of their words. Its size is known only once the last range check has been added.
  int range_words() const { return range_words_; }

 private:
  const Target& target_;
  PrecisionPolicy precision_;
  std::vector<RangeCheck> range_checks_;
  int range_words_ = 0;
  std::vector<Buffer> all_;
  std::unordered_map<Value, int> constants_;
};

}  // namespace gingham::codegen
