#pragma once

#include "ir/expr.h"

namespace gingham::codegen {

/// Computes `outputs` neighbouring results of a window of `taps` weights with outputs + taps - 1 products, by
/// evaluating polynomials at that many points, the last being infinity. Rounding grows quickly with their
/// number.
class ToomCook {
 public:
  static constexpr int64_t kMostPoints = 6;

  ToomCook(int64_t outputs, int64_t taps);

  int64_t size() const { return std::ssize(points_) + 1; }

  /// The share of weight `tap` in transformed weight `component`.
  double weight_factor(int64_t component, int64_t tap) const;
  /// From size() inputs to as many components, and from their products to the outputs.
  std::vector<ir::Expr> transform_inputs(const std::vector<ir::Expr>& inputs) const;
  std::vector<ir::Expr> transform_products(const std::vector<ir::Expr>& products) const;

 private:
  int64_t outputs_, taps_;
  /// The finite ones. A point's negative follows it, so that the two can share sums.
  std::vector<double> points_;
};

}  // namespace gingham::codegen
