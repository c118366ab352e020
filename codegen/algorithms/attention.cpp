#include "codegen/algorithms/attention.h"

#include <algorithm>

#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

using Formula = AttentionFormula;

/// Weights are not rounded to the 16 bits that a model may store them in.
Expr without_casts(const Expr& expr) {
  return expr.op() == Op::Cast && is_float(expr.arg(0).type()) ? without_casts(expr.arg(0)) : expr;
}

/// A weight, and where it is not replaced by zero.
std::pair<Expr, Expr> without_mask(const Expr& expr) {
  const Expr weight = without_casts(expr);
  if (weight.op() != Op::Select || !weight.arg(2).is(0)) return {weight, true};
  return {without_casts(weight.arg(1)), weight.arg(0)};
}

/// Puts in place of a stage's axes the point at which its store writes what `load` reads.
std::optional<Rewriter> writer_of(const Stage& stage, const Expr& load) {
  const Stage::Store& store = stage.stores[0];
  if (load.op() != Op::Load || loaded(load) != store.target || !in_bounds(load).is(1)) return {};
  const Axes axes = stage.axes + store.inner;
  const auto point = invert(axes, store.index, store.target.shape(), load.args());
  return point ? std::optional(substitution(axes, *point)) : std::nullopt;
}

/// Reads the score, the mask and the treatment of NaN from the softmax's stage.
bool match_softmax(const Stage& stage, Formula& formula) {
  const Axes& row = stage.stores[0].inner;
  if (stage.reductions.size() != 2) return false;
  const Stage::Reduction &peak = stage.reductions[0], &total = stage.reductions[1];
  if (peak.reducer != Reducer::Max || total.reducer != Reducer::Sum || peak.term[0].type() != DType::Float32)
    return false;
  const auto along_row = [&](const Stage::Reduction& reduction) -> std::optional<Expr> {
    if (extents(reduction.axes) != extents(row)) return {};
    return substitute(reduction.term[0], reduction.axes, position(row));
  };
  const std::optional<Expr> score = along_row(peak);
  if (!score) return false;
  const Expr term = exp(*score - peak.result()[0]);
  if (along_row(total) != term) return false;

  auto [weight, open] = without_mask(stage.stores[0].value);
  if (weight.op() == Op::Select && weight.arg(0) == is_nan(weight.arg(2)) && weight.arg(1).is(0)) {
    formula.zero_for_nan = true;
    weight = without_casts(weight.arg(2));
  }
  if (weight != term * (1 / total.result()[0]) || reads(open, peak.results[0])) return false;

  const Contraction& mixing = formula.mixing;
  const auto [load, still_open] = without_mask(mixing.left);
  std::optional<Rewriter> at = writer_of(stage, load);
  if (!at || points(row) != points(mixing.depth)) return false;
  const auto uses_keys = [&](const Axis& axis) { return !used_axes((*at)(axis), mixing.depth).empty(); };
  if (std::ranges::any_of(stage.axes, uses_keys) ||
      (*at)(flatten_index(position(row), extents(row))) !=
          flatten_index(position(mixing.depth), extents(mixing.depth)))
    return false;
  formula.score = (*at)(*score);
  formula.open = (*at)(open)&still_open;
  return !reads(formula.open, stage.stores[0].target);
}

/// Writes out the first stage in the score.
bool match_scores(const Stage& stage, const Constants& constants, Formula& formula) {
  const Stage::Store& store = stage.stores[0];
  std::vector<Expr> loads = find_all(formula.score, Op::Load);
  std::erase_if(loads, [&](const Expr& load) { return loaded(load) != store.target; });
  const auto contraction = as_contraction(stage, constants);
  if (!contraction || loads.size() != 1 || reads(formula.open, store.target)) return false;
  std::optional<Rewriter> at = writer_of(stage, loads[0]);
  if (!at) return false;
  formula.depth = contraction->depth;
  formula.query = (*at)(contraction->left);
  formula.key = (*at)(contraction->right);
  formula.product = stage.reductions[0].result()[0];
  formula.score = replaced(formula.score, loads[0], (*at)(store.value));
  const Axes &queries = formula.mixing.rows, &keys = formula.mixing.depth;
  if (!used_axes(formula.query, keys).empty()) std::swap(formula.query, formula.key);
  return used_axes(formula.query, keys).empty() && used_axes(formula.key, queries).empty();
}

}  // namespace

std::optional<Formula> match_attention(const Stage& scores, const Stage& softmax, const Stage& mixing,
                                       const Context& context) {
  // With fewer keys than this, fusion is estimated to gain nothing.
  constexpr int64_t kFewestKeys = 32;
  const auto contraction = as_contraction(mixing, context.constants);
  if (!contraction || contraction->left.type() != DType::Float32) return {};
  Formula formula{*contraction};
  if (!match_softmax(softmax, formula) || !match_scores(scores, context.constants, formula)) return {};
  if (formula.query.type() != DType::Float32 || !points(formula.depth + contraction->columns).as_integer() ||
      points(contraction->depth).as_integer().value_or(kFewestKeys) < kFewestKeys ||
      points(contraction->rows).as_integer().value_or(kFewestQueries) < kFewestQueries)
    return {};
  return formula;
}

}  // namespace gingham::codegen
