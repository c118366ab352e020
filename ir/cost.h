#pragma once

#include "ir/expr.h"

namespace gingham::ir {

/// Roughly the instructions of one evaluation, without loads and index arithmetic. A shared subexpression
/// counts once.
int arithmetic_cost(const std::vector<Expr>& exprs);
inline int arithmetic_cost(const Expr& expr) { return arithmetic_cost(std::vector{expr}); }

}  // namespace gingham::ir
