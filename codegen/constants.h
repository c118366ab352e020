#pragma once

#include "codegen/stage.h"

namespace gingham::codegen {

/// Knows which values are computed ahead of the run rather than by its kernels. Those that follow from
/// constants are folded on the host. Those that follow from parameters are computed on the device when a
/// parameter has changed.
class Constants {
 public:
  /// Finds them among the nodes behind `values`. A value that would be much larger than its operands, such as
  /// dequantised weights or a broadcast, is left to the kernels.
  void find(const Values& values);

  bool contains(const Value& value) const;
  /// Whether an expression has loads, and follows from constants and axes of fixed size.
  bool contains(const Expr& expr) const;
  /// Whether a value follows from constants alone, folded or not.
  bool derives_from_constants(const Value& value) const { return folded_.contains(value); }

  /// A new constant, whatever its size.
  Value add(const Axes& axes, const Expr& element);

  /// Replaces each largest constant subexpression by a load of a new constant, laid out in the order of
  /// `axes`.
  Rewriter folding(const Axes& axes);

 private:
  std::unordered_map<Value, bool> folded_;
};

/// Folds a constant scale after a sum of products, as batch normalisation leaves it, into the constant
/// factor.
void fold_scale_into_weights(Stage& stage, const Constants& constants);

}  // namespace gingham::codegen
