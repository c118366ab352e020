#include "frontend/tile/terms.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/build.h"
#include "ir/reference.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"

namespace gingham::frontend::tile {
namespace {

using ir::Expr;
using ir::Op;
using ir::Reducer;
using ir::Value;
using ir::Values;

/// The conditions of `valid`, but for those that make one of `factors` a load of zero when they fail.
Expr without_bounds_of(const std::vector<Expr>& factors, const Expr& valid) {
  std::vector<Expr> conditions = conjuncts(valid);
  for (const Expr& factor : factors) {
    if (factor.op() != Op::Load) continue;
    for (const Expr& bound : conjuncts(in_bounds(factor))) std::erase(conditions, bound);
  }
  Expr rest = true;
  for (const Expr& condition : conditions) rest = rest & condition;
  return rest;
}

bool is_finite_constant(const Expr& factor) {
  const auto* constant = factor.op() == Op::Load ? loaded(factor).as<ir::Constant>() : nullptr;
  if (constant == nullptr) return false;
  for (int64_t i = 0; i < constant->tensor.size(); ++i) {
    if (!std::isfinite(constant->tensor.real(i))) return false;
  }
  return true;
}

/// The fast kernels for a sum of products skip a term by making just one factor zero, so the other must be
/// finite. Where that is known only in the run, a branch chooses between them and a kernel that clears both
/// factors.
Value sum_products(const Domain& domain, const Expr& product, const Expr& valid) {
  const ir::Axes all = domain.kept + domain.reduced;
  const Expr zero = Expr::real(product.type(), 0), &left = product.arg(0), &right = product.arg(1);
  const Expr exact = select(valid, left, zero) * select(valid, right, zero);
  const auto total = [&](const Expr& term) {
    return ir::compute(domain.kept, ir::sum(domain.reduced, term));
  };
  if (!left->has_loads || !right->has_loads || used_axes(left, all) == used_axes(right, all) ||
      points(domain.reduced).is(1))
    return total(exact);

  const Expr fast = select(without_bounds_of(product.args(), valid), product, zero);
  Expr finite = true;
  for (const Expr& factor : product.args()) {
    if (without_bounds_of({factor}, valid).is(1) || is_finite_constant(factor)) continue;
    finite = finite & ir::compute({}, {Reducer::Min, used_axes(factor, all),
                                       abs(factor) < ir::highest(factor.type())})();
  }
  if (finite.is(1)) return total(fast);
  Values operands;
  for (const Expr& load : find_all(product, Op::Load)) append_unique(operands, loaded(load));
  const auto arm = [&](const Expr& term) {
    return [&, term](const Values& inside) {
      ir::Rewriter rebind = ir::load_replacement([&](const Value& source, const ir::Dims& index) {
        return inside[index_in(operands, source)].at(index);
      });
      return Values{total(rebind(term))};
    };
  };
  return ir::branch(ir::compute({}, finite), operands, arm(fast), arm(exact))[0];
}

/// Whether the values of these formulas decide all indices. A formula decides its open ones if each
/// coefficient is more than the smaller ones can make up, as with the digits of a number.
bool decide_all(const std::vector<Affine>& formulas, const Domain& domain) {
  std::set<int> open;
  for (int index = 0; index < domain.counts.size(); ++index) {
    if (!domain.counts[index].is(1)) open.insert(index);
  }
  for (size_t round = 0; round < formulas.size(); ++round) {
    for (const Affine& formula : formulas) {
      std::vector<std::pair<int64_t, int>> digits;
      for (const auto& [index, coefficient] : formula.coefficients) {
        if (open.contains(index)) digits.emplace_back(std::abs(coefficient), index);
      }
      std::ranges::sort(digits);
      Expr span = 0, distinct = true;
      for (const auto& [weight, index] : digits) {
        distinct = distinct & (span < weight);
        span = span + (domain.counts[index] - 1) * weight;
      }
      if (!ir::holds(distinct)) continue;
      for (const auto& [weight, index] : digits) open.erase(index);
    }
  }
  return open.empty();
}

/// The most terms that any one element has, counted for the sizes at hand.
int64_t most_terms(const Domain& domain, const Expr& valid) {
  ir::Rewriter fix([](const Expr& expr, ir::Rewriter&) {
    return expr.op() == Op::Symbol ? std::optional<Expr>(ir::fixed(expr)) : std::nullopt;
  });
  const ir::Axes kept = used_axes(valid, domain.kept);
  const ir::Axes new_kept = ir::axes_for(fix(extents(kept))),
                 new_reduced = ir::axes_for(fix(extents(domain.reduced)));
  const Expr counts = fix(substitute(valid, kept + domain.reduced, position(new_kept + new_reduced)));
  const Value terms = ir::compute(new_kept, ir::sum(new_reduced, cast(DType::Int32, counts)));
  return ir::evaluate({{}, {ir::compute({}, {Reducer::Max, new_kept, terms.at(position(new_kept))})}}, {})[0]
      .integer(0);
}

}  // namespace

Value combine_terms(const Domain& domain, Reducer reducer, const Expr& term, const Expr& valid) {
  if (reducer == Reducer::Sum && term.op() == Op::Mul) return sum_products(domain, term, valid);
  const Expr tested = reducer == Reducer::Sum ? without_bounds_of({term}, valid) : valid;
  return ir::compute(domain.kept,
                     {reducer, domain.reduced, select(tested, term, identity(reducer, term.type())[0])});
}

void require_single_terms(const Term& assignment, const Terms& indices, const Domain& domain,
                          const std::vector<Bound>& results, const std::vector<Bound>& others,
                          const Expr& valid) {
  std::vector<Affine> given = map_to_vector(results, &Bound::index);
  for (const Bound& bound : others) {
    if (ir::holds(bound.size <= 1)) given.push_back(bound.index);
  }
  for (int index = 0; index < indices.size(); ++index) {
    if (std::ranges::any_of(given,
                            [&](const Affine& formula) { return formula.coefficients.contains(index); }))
      continue;
    fail_at(indices[index]->position, "'=' would assign an element once for each value of '{}'",
            indices[index]->name);
  }
  if (domain.reduced.empty() || decide_all(given, domain)) return;
  constexpr int64_t kMostCounted = 1 << 24;
  if (ir::size_hint(points(used_axes(valid, domain.kept) + domain.reduced)) > kMostCounted) {
    fail_at(assignment->position,
            "'=' may assign an element twice, and has too many terms to count; add a constraint, or combine "
            "the terms with + * > or <");
  }
  if (const int64_t most = most_terms(domain, valid); most > 1) {
    fail_at(assignment->position,
            "'=' would assign an element {} times; add a constraint, or combine the terms with + * > or <",
            most);
  }
}

}  // namespace gingham::frontend::tile
