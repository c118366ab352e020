#pragma once

#include "ir/expr.h"

namespace gingham::codegen {

/// Horner's rule. The coefficients run from the constant term up.
inline ir::Expr polynomial(const ir::Expr& x, const std::vector<double>& coefficients) {
  ir::Expr sum = coefficients.back();
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

/// The first terms of a power series whose coefficient i is the one before it times `ratio(i)`.
inline ir::Expr series(const ir::Expr& x, int terms, double first, double (*ratio)(double i)) {
  std::vector<double> coefficients{first};
  for (int i = 1; i < terms; ++i) coefficients.push_back(coefficients.back() * ratio(i));
  return polynomial(x, coefficients);
}

}  // namespace gingham::codegen
