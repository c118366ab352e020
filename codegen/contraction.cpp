#include "codegen/contraction.h"

#include <algorithm>

#include "support/containers.h"

namespace gingham::codegen {
namespace {

/// The two factors of a term. A condition on the whole product goes to the factor that has its axes.
std::optional<std::pair<Expr, Expr>> factors(const Expr& term) {
  if (term.op() == Op::Mul) return std::pair{term.arg(0), term.arg(1)};
  if (term.op() != Op::Select || !term.arg(2).is(0) || term.arg(1).op() != Op::Mul) return {};
  auto [a, b] = *factors(term.arg(1));
  for (const Expr& condition : conjuncts(term.arg(0))) {
    const bool fits_first = std::ranges::all_of(find_all(condition, Op::Variable),
                                                [&](const Expr& axis) { return uses(a, axis); });
    Expr& factor = fits_first ? a : b;
    factor = select(condition, factor, term.arg(2));
  }
  return std::pair{a, b};
}

}  // namespace

bool is_contraction(std::optional<Reducer> reducer, const Expr& term, const Axes& axes) {
  if (reducer != Reducer::Sum) return false;
  const auto both = factors(term);
  if (!both || !both->first->has_loads || !both->second->has_loads) return false;
  return used_axes(both->first, axes) != used_axes(both->second, axes);
}

std::optional<Contraction> as_contraction(const Stage& stage, const Constants& constants) {
  // The lanes of the narrowest vector.
  constexpr int64_t kFewestColumns = 4;
  if (stage.reductions.size() != 1 || stage.ordered) return {};
  const Stage::Reduction& sum = stage.reductions[0];
  if (!is_contraction(sum.reducer, sum.term[0], stage.axes) || stage.stores_rows()) return {};

  const auto is_weights = [&](const Expr& factor) {
    return std::ranges::all_of(find_all(factor, Op::Load),
                               [&](const Expr& load) { return constants.contains(loaded(load)); });
  };
  auto [left, right] = *factors(sum.term[0]);
  const Axis& innermost = stage.axes.back();
  if (!is_weights(right) && (is_weights(left) || (uses(left, innermost) && !uses(right, innermost))))
    std::swap(left, right);

  Contraction contraction{.depth = sum.axes, .left = left, .right = right};
  for (const Axis& axis : stage.axes) {
    (!uses(right, axis) ? contraction.rows
     : uses(left, axis) ? contraction.batch
                        : contraction.columns)
        .push_back(axis);
  }
  if (count_hint(contraction.columns) < kFewestColumns || !can_vectorize(stage, contraction.columns.back()))
    return {};
  // With one row nothing is reused, and only weights can be laid out to suit.
  if (count_hint(contraction.rows) == 1 && !is_weights(right)) return {};
  return contraction;
}

Axes with_columns_last(Axes axes, const Contraction& contraction) {
  std::erase_if(axes, [&](const Axis& axis) { return contains(contraction.columns, axis); });
  return axes + contraction.columns;
}

bool has_float32_weights(const Contraction& contraction, const Constants& constants) {
  const Expr& weights = contraction.right;
  const auto is_float32 = [](const Expr& part) { return part.type() == DType::Float32; };
  const Axes axes = contraction.batch + contraction.depth + contraction.columns;
  return constants.contains(weights) && is_float32(weights) &&
         std::ranges::all_of(find_all(weights, Op::Load), is_float32) && points(axes).as_integer() &&
         uses_only(weights, axes);
}

State masked_term(const Stage::Reduction& reduction, const Expr& condition) {
  State state = identity(reduction.reducer, reduction.term[0].type());
  const Expr& term = reduction.term[0];
  if (reduction.reducer == Reducer::Sum && term.op() == Op::Mul) {
    return {select(condition, term.arg(0), state[0]) * select(condition, term.arg(1), state[0])};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] = select(condition, reduction.term[i], state[i]);
  return state;
}

bool can_vectorize(const Stage& stage, const Axis& axis) {
  bool narrow = true;
  std::vector<Expr> roots = stage.expressions();
  for (const Stage::Store& store : stage.stores) append(roots, store.index);
  // A reduction's result varies along the stage's axes, though it names none.
  for (const Expr& root : roots) {
    visit(root, [&](const Expr& part) {
      const bool wide = part.type() != DType::Index && bits(part.type()) == 64;
      narrow &= !wide || !(uses(part, axis) || part == root ||
                           (!stage.reductions.empty() &&
                            std::ranges::any_of(find_all(part, Op::Load),
                                                [](const Expr& load) { return load.args().empty(); })));
      return narrow;
    });
  }
  return narrow;
}

}  // namespace gingham::codegen
