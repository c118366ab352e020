#pragma once

#include <unordered_set>

#include "codegen/memory/storage.h"
#include "codegen/stage.h"

namespace gingham::codegen {

/// Decides which tensors are stored in 16 bits.
class PrecisionPolicy {
 public:
  explicit PrecisionPolicy(Storage storage) : storage_(std::move(storage)) {}

  /// Finds the tensors behind `values` that need all their digits: statistics, and floats that decide a
  /// position or a phase. For bfloat16, also those whose rounding a network amplifies most. The first graph
  /// that is studied is the whole, and the others are bodies within it.
  void study(const Values& values);

  /// Whether a tensor that kernels write, or a constant, is stored as `storage().floats`.
  bool narrows_result(const Value& value) const;
  bool narrows_constant(const Value& value) const;

  const Storage& storage() const { return storage_; }

 private:
  void find_statistics(const Value& value, const Compute& formula);
  void find_positions(const Expr& expr);
  void find_scores(const Node& node);
  void find_first_weights(const Values& values);

  Storage storage_;
  std::unordered_set<Value> statistics_, positions_, amplified_;
  bool outermost_ = true;
};

/// The layer that a constant's weights came from, however they were folded and packed.
std::string layer_of_weights(const Value& constant);

/// The greatest finite value of a 16-bit float type.
double largest_finite(DType type);

}  // namespace gingham::codegen
