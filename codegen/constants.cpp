#include "codegen/constants.h"

#include <algorithm>
#include <cmath>

#include "codegen/algorithms/filters.h"
#include "ir/build.h"
#include "ir/index/index_map.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

/// Below this, a constant may grow freely.
constexpr int64_t kSmallBytes = 8 << 10;
constexpr int64_t kMostReducedTerms = 1 << 20;

/// Tiles that overlap at an edge make packed weights a little larger than their source.
bool stays_small(int64_t elements, DType dtype, const Values& sources) {
  if (elements * bits(dtype) / 8 <= kSmallBytes) return true;
  if (sources.empty()) return false;
  const Value largest = std::ranges::max(sources, {}, [](const Value& source) { return count_hint(source); });
  return elements <= 2 * count_hint(largest) && bits(dtype) <= bits(largest.dtype());
}

/// The one expression that has `part` as an operand, if all uses of `part` go through it.
std::optional<Expr> sole_parent(const Expr& part, const std::vector<Stage::Store>& stores) {
  std::vector<Expr> parents;
  for (const Stage::Store& store : stores) {
    if (store.value == part) return {};
    visit(store.value, [&](const Expr& node) {
      if (contains(node.args(), part)) append_unique(parents, node);
      return node->has_loads;
    });
  }
  return parents.size() == 1 ? std::optional(parents[0]) : std::nullopt;
}

}  // namespace

void Constants::find(const Values& values) {
  for (const auto& node : topological_order(values)) {
    const Value value(node);
    const Compute* compute = value.as<Compute>();
    if (!compute || !node->steps.empty()) continue;
    const auto derives = [&](const Value& operand) { return contains(operand) || folded_.contains(operand); };
    if (!std::ranges::all_of(node->operands, derives)) continue;
    const Expr work = points(compute->axes + compute->reduced);
    folded_.emplace(value, work.as_integer() && !compute->body->has_symbols &&
                               (!compute->reducer || size_hint(work) <= kMostReducedTerms) &&
                               stays_small(count_hint(value), value.dtype(), node->operands) &&
                               std::ranges::all_of(node->operands,
                                                   [&](const Value& operand) { return contains(operand); }));
  }
}

bool Constants::contains(const Value& value) const {
  const auto found = folded_.find(value);
  return value.as<Constant>() || is_input(value, Input::Role::Parameter) ||
         (found != folded_.end() && found->second);
}

bool Constants::contains(const Expr& expr) const {
  if (!expr->has_loads || expr->has_symbols) return false;
  bool all = true;
  visit(expr, [&](const Expr& part) {
    all = all && (part.op() != Op::Load || contains(loaded(part)));
    return all && part->has_loads;
  });
  return all;
}

Value Constants::add(const Axes& axes, const Expr& element) {
  const Value value = compute(axes, element);
  folded_[value] = true;
  return value;
}

Rewriter Constants::folding(const Axes& axes) {
  return Rewriter([this, axes](const Expr& expr, Rewriter&) -> std::optional<Expr> {
    if (!expr->has_loads) return expr;
    if (expr.type() == DType::Index || !contains(expr)) return {};
    // The variables of enclosing loops come first.
    const Axes used = other_axes(expr, axes) + used_axes(expr, axes);
    const Values sources = map_to_vector(find_all(expr, Op::Load), loaded);
    if (!stays_small(count_hint(used), expr.type(), sources)) return {};
    return add(used, expr).at(position(used));
  });
}

void fold_scale_into_weights(Stage& stage, const Constants& constants) {
  if (stage.reductions.size() != 1) return;
  Stage::Reduction& reduction = stage.reductions[0];
  const Expr term = reduction.term[0];
  if (reduction.reducer != Reducer::Sum || term.op() != Op::Mul || !is_float(term.type())) return;
  const size_t side = constants.contains(term.arg(1)) ? 1 : 0;
  const Expr& weights = term.arg(side);
  if (weights.op() != Op::Load || !constants.contains(weights)) return;
  const Axes weight_axes = used_axes(weights, stage.axes);

  // Grow affine = scale · sum + shift for as long as it has one reader, whose other operand is constant.
  const Expr sum = reduction.result()[0];
  Expr affine = sum, scale = Expr::real(term.type(), 1);
  std::optional<Expr> shift;
  while (const auto parent = sole_parent(affine, stage.stores)) {
    if (parent->args().size() != 2) break;
    const bool first = parent->arg(0) == affine;
    const Expr& other = parent->arg(first ? 1 : 0);
    if (other.op() != Op::Literal && !constants.contains(other)) break;
    if (!uses_only(other, weight_axes)) break;
    const Op op = parent->op();
    if (op == Op::Add || (op == Op::Sub && first)) {
      shift = apply(op, {shift.value_or(Expr::real(term.type(), 0)), other});
    } else if (op == Op::Mul || (op == Op::Div && first)) {
      scale = apply(op, {scale, other});
      if (shift) shift = apply(op, {*shift, other});
    } else {
      break;
    }
    affine = *parent;
  }
  // A literal scale costs as little in the epilogue, and there it leaves the weights fit to be shared.
  if (!scale->has_loads) return;
  // Whole weights give exact sums, and an infinite scale would turn terms of both signs into NaN. Parameters
  // may hold anything, so they are scaled only where the model does not depend on exact sums.
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (reads_parameters(weights * scale)
          ? stage.exact
          : has_whole_filter(weights, reduction.axes) || !all_elements(scale, is_finite))
    return;
  reduction.term = {term.arg(1 - side) * (weights * scale)};
  stage.rewrite(replacement(affine, shift ? sum + *shift : sum));
}

}  // namespace gingham::codegen
