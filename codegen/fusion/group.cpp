#include "codegen/fusion/group.h"

#include <algorithm>

#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

/// Fresh axes for those of `axes` that are longer than 1, and the position that they stand for.
std::pair<Axes, Dims> fresh_axes(const Axes& axes) {
  std::pair<Axes, Dims> fresh;
  for (const Axis& axis : axes) {
    fresh.second.push_back(axis.extent().is(1) ? Expr(0) : Expr(fresh.first.emplace_back(axis.extent())));
  }
  return fresh;
}

bool rounds(const Expr& expr) {
  bool found = false;
  visit(expr, [&](const Expr& part) {
    found |= (part.op() >= Op::Floor && part.op() <= Op::RoundEven) ||
             (part.op() == Op::Cast && is_float(part.arg(0).type()) && !is_float(part.type()));
    return !found;
  });
  return found;
}

bool divides_by(const Stage::Reduction& reduction, const Expr& divisor) {
  return std::ranges::any_of(find_all(reduction.term[0], Op::Div),
                             [&](const Expr& part) { return part.arg(1) == divisor; });
}

/// Whether a quotient is that of a softmax or of a norm with an epsilon. Any other may have to be exact, as
/// that of a row's maximum by itself.
bool normalizes(const Expr& quotient) {
  const Expr& divisor = quotient.arg(1);
  return quotient.arg(0).op() == Op::Exp || (divisor.op() == Op::Sqrt && divisor.arg(0).op() == Op::Add);
}

/// Divides once a row instead of once an element, unless the last digit could decide a rounding, or must be
/// the one that a reduction saw: a row holds its own maximum.
Expr with_reciprocals(const Stage::Store& store, const std::vector<Stage::Reduction>& reductions) {
  if (store.inner.empty() || rounds(store.value)) return store.value;
  return Rewriter([&](const Expr& part, Rewriter& rewrite) -> std::optional<Expr> {
    if (part.op() != Op::Div || !is_float(part.type()) || !part.arg(1)->has_loads || !normalizes(part))
      return {};
    if (!used_axes(part.arg(1), store.inner).empty()) return {};
    if (std::ranges::any_of(reductions, [&](const auto& each) { return divides_by(each, part.arg(1)); }))
      return {};
    return rewrite(part.arg(0)) * (1 / part.arg(1));
  })(store.value);
}

}  // namespace

Group::Group(const Value& value, const Compute& formula) {
  Fit first{.reduced = axes_for(extents(formula.reduced)), .formula = formula};
  std::tie(stage_.axes, first.position) = fresh_axes(formula.axes);
  first.body =
      substitute(formula.body, formula.axes + formula.reduced, first.position + position(first.reduced));
  add(value, first);
}

std::variant<Group::Fit, std::string_view> Group::fit(const Compute& formula) const {
  Fit fit{.reduced = axes_for(extents(formula.reduced)), .formula = formula};
  fit.formula.body = load_replacement([&](const Value& source, const Dims& index) {
    return followers_.contains(source) ? inlined(followers_.at(source), index) : source.at(index);
  })(formula.body);

  const std::vector<Expr> loads = find_all(fit.formula.body, Op::Load);
  const auto lead =
      std::ranges::find_if(loads, [&](const Expr& load) { return anchors_.contains(loaded(load)); });
  if (lead == loads.end()) return "it reads nothing that the stage holds";
  const Axes rows = used_axes(*lead, formula.axes);
  const auto solved = invert(rows, lead->args(), loaded(*lead).shape(), anchors_.at(loaded(*lead)).position);
  if (!solved) return "it does not read each element of the stage at one point of its own";

  size_t row = 0;
  for (const Axis& axis : formula.axes) {
    if (row < rows.size() && rows[row] == axis) {
      fit.position.push_back((*solved)[row++]);
    } else {
      fit.position.push_back(axis.extent().is(1) ? Expr(0) : Expr(fit.inner.emplace_back(axis.extent())));
    }
  }
  if (formula.reducer && !fit.inner.empty()) return "it has more results than the stage has points";

  const Dims all = fit.position + position(fit.reduced);
  bool aligned = true;
  fit.body = load_replacement([&](const Value& source, const Dims& index) {
    const auto anchor = anchors_.find(source);
    if (anchor == anchors_.end()) return source.at(index);
    aligned &=
        flatten_index(index, source.shape()) == flatten_index(anchor->second.position, source.shape()) &&
        inside(index, source.shape()).is(1);
    return anchor->second.element;
  })(substitute(fit.formula.body, formula.axes + formula.reduced, all));
  if (!aligned) return "it reads elements of other points";
  return fit;
}

void Group::add(const Value& value, const Fit& fit) {
  Expr element = fit.body;
  if (const auto reducer = fit.formula.reducer) {
    const Expr place = flatten_index(position(fit.reduced), extents(fit.reduced));
    stage_.reductions.push_back(make_reduction(*reducer, fit.reduced, lift(*reducer, fit.body, place)));
    element = result_of(stage_.reductions.back().result());
  }
  if (fit.formula.reducer || anchors_.empty()) {
    anchors_[value] = {fit.position, element};
  } else {
    followers_[value] = fit.formula;
  }
  stage_.stores.push_back({value, fit.position, element, fit.inner});
}

Stage Group::finish(const std::unordered_set<Value>& wanted) const {
  Stage stage = stage_;
  std::erase_if(stage.stores, [&](const Stage::Store& store) {
    return !wanted.contains(store.target) || product(store.target.shape()).is(0);
  });
  for (Stage::Store& store : stage.stores) store.value = with_reciprocals(store, stage.reductions);
  return stage;
}

}  // namespace gingham::codegen
