#include "frontend/tile/domain.h"

#include <algorithm>
#include <set>

#include "ir/index/symbols.h"
#include "support/containers.h"
#include "support/limits.h"

namespace gingham::frontend::tile {
namespace {

using ir::Expr;

/// Closed.
struct Interval {
  Expr low, high;
};

using Intervals = std::vector<std::optional<Interval>>;

/// What a bound leaves for one of its indices, if the others have intervals.
std::optional<Interval> implied(const Bound& bound, int index, const Intervals& known) {
  const Affine& affine = bound.index;
  Interval term{-affine.constant, (bound.size - 1) * affine.denominator - affine.constant};
  for (const auto& [other, coefficient] : affine.coefficients) {
    if (other == index) continue;
    if (!known[other]) return std::nullopt;
    term.low = term.low - (coefficient > 0 ? known[other]->high : known[other]->low) * coefficient;
    term.high = term.high - (coefficient > 0 ? known[other]->low : known[other]->high) * coefficient;
  }
  const int64_t coefficient = affine.coefficients.at(index);
  if (coefficient < 0) term = {-term.high, -term.low};
  return Interval{ir::ceil_div(term.low, std::abs(coefficient)), term.high / std::abs(coefficient)};
}

/// An index takes its interval from the first round of bounds that gives it any: those on it alone, if it has
/// some. That keeps the loops of a convolution as plain as they look.
std::vector<Interval> find_intervals(const Terms& indices, const std::vector<Bound>& bounds) {
  Intervals known(indices.size());
  for (size_t round = 0; round < indices.size(); ++round) {
    Intervals next = known;
    for (const Bound& bound : bounds) {
      for (const auto& [index, coefficient] : bound.index.coefficients) {
        const std::optional<Interval> found = known[index] ? std::nullopt : implied(bound, index, known);
        if (!found) continue;
        Interval& best = next[index] ? *next[index] : next[index].emplace(*found);
        if (ir::holds(found->low > best.low)) best.low = found->low;
        if (ir::holds(found->high < best.high)) best.high = found->high;
      }
    }
    known = next;
  }
  std::vector<Interval> intervals;
  for (size_t i = 0; i < known.size(); ++i) {
    if (!known[i]) {
      fail_at(indices[i]->position, "nothing bounds the index '{0}'; add a constraint such as '{0} < 3'",
              indices[i]->name);
    }
    intervals.push_back(*known[i]);
  }
  return intervals;
}

Expr numerator(const Affine& affine, const ir::Dims& indices) {
  Expr sum = affine.constant;
  for (const auto& [index, coefficient] : affine.coefficients) sum = sum + indices[index] * coefficient;
  return sum;
}

}  // namespace

Expr Domain::value(const Affine& affine) const { return numerator(affine, indices) / affine.denominator; }

Expr Domain::is_whole(const Affine& affine) const {
  return ir::eq(numerator(affine, indices) % affine.denominator, 0);
}

Expr Domain::satisfies(const Bound& bound) const {
  return is_whole(bound.index) & ir::inside({value(bound.index)}, {bound.size});
}

Domain solve(const Terms& indices, const std::vector<Bound>& results, const std::vector<Bound>& others) {
  constexpr size_t kMostIndices = 2 * kMostAxes;
  if (indices.size() > kMostIndices)
    fail_at(indices.back()->position, "a contraction may have at most {} indices", kMostIndices);
  std::vector<Bound> bounds = results;
  append(bounds, others);
  const std::vector<Interval> intervals = find_intervals(indices, bounds);
  const auto count = [&](int index) { return ir::max(intervals[index].high - intervals[index].low + 1, 0); };

  // Each axis of the result decides the widest of its indices that no axis before it has used. The simplest
  // go first.
  auto order = iota_vector<int>(results.size());
  std::ranges::stable_sort(order, {}, [&](int axis) { return results[axis].index.coefficients.size(); });
  std::vector<int> decides(results.size(), -1);
  std::set<int> used;
  for (const int axis : order) {
    for (const auto& [index, coefficient] : results[axis].index.coefficients) {
      if (used.contains(index)) continue;
      if (decides[axis] < 0 || ir::size_hint(count(index)) > ir::size_hint(count(decides[axis])))
        decides[axis] = index;
    }
    for (const auto& [index, coefficient] : results[axis].index.coefficients) used.insert(index);
  }

  Domain domain;
  for (const Bound& result : results) domain.kept.emplace_back(result.size);
  domain.indices.resize(indices.size());
  for (int index = 0; index < indices.size(); ++index) {
    domain.counts.push_back(count(index));
    if (contains(decides, index)) continue;
    domain.indices[index] = domain.reduced.emplace_back(count(index)) + intervals[index].low;
  }
  for (const int axis : order) {
    const Affine& affine = results[axis].index;
    // The index to decide is still 0 here.
    const Expr rest = domain.kept[axis] * affine.denominator - numerator(affine, domain.indices);
    if (decides[axis] < 0) {
      domain.reaches = domain.reaches & ir::eq(rest, 0);
      continue;
    }
    const int64_t coefficient = affine.coefficients.at(decides[axis]);
    domain.indices[decides[axis]] = (coefficient > 0 ? rest : -rest) / std::abs(coefficient);
    domain.reaches = domain.reaches & ir::eq(rest % std::abs(coefficient), 0);
  }
  return domain;
}

}  // namespace gingham::frontend::tile
