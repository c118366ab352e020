#include "ir/cost.h"
#include <unordered_set>
#include "ir/transforms/rewrite.h"

namespace gingham::ir {

int arithmetic_cost(const std::vector<Expr>& exprs) {
  int cost = 0;
  std::unordered_set<Expr> seen;
  const auto count = [&](const Expr& part) {
    const bool is_index = !part->has_loads && (part.type() == DType::Index || part.type() == DType::Bool);
    if (part.op() == Op::Load || is_index || !seen.insert(part).second) return false;
    if (part.op() != Op::Select || part.arg(0)->has_loads) cost += info(part.op()).cost;
    return true;
  };
  for (const Expr& expr : exprs) visit(expr, count);
  return cost;
}

}  // namespace gingham::ir
