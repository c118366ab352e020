#include "codegen/affine_bounds.h"

#include <algorithm>
#include <cmath>

#include "codegen/stage.h"
#include "ir/build.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"
#include "ir/reference.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

constexpr int64_t kMostEvaluated = 1 << 20;

void add(AffineBounds& sum, const AffineBounds& term, double factor) {
  for (size_t i = 0; i < sum.slopes.size(); ++i) sum.slopes[i] += factor * term.slopes[i];
  sum.low += factor * (factor > 0 ? term.low : term.high);
  sum.high += factor * (factor > 0 ? term.high : term.low);
}

bool is_small_and_constant(const Value& table) {
  return std::ranges::all_of(topological_order({table}), [](const auto& node) {
    const Value value(node);
    return (value.as<Constant>() || value.as<Compute>()) && count_hint(value) <= kMostEvaluated;
  });
}

/// The least-squares line through the values of an index that depends on one of `axes`.
std::optional<AffineBounds> fit_line(const Expr& index, const Axes& axes) {
  const Axes own = used_axes(index, axes);
  if (own.size() != 1) return {};
  const Axes others = other_axes(index, own);
  if (count_hint(own + others) > kMostEvaluated) return {};
  const Values extremes{compute(own, Reduction{Reducer::Min, others, index}),
                        compute(own, Reduction{Reducer::Max, others, index})};
  if (!is_small_and_constant(extremes[0])) return {};
  const std::vector<Tensor> values = evaluate({{}, extremes}, {});

  const int64_t count = values[0].size();
  double moment = 0, spread = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double centred = real(2 * i - count + 1) / 2;
    moment += centred * (values[0].real(i) + values[1].real(i)) / 2;
    spread += centred * centred;
  }
  const double slope = spread > 0 ? moment / spread : 0;
  AffineBounds line{std::vector<double>(axes.size()), HUGE_VAL, -HUGE_VAL};
  line.slopes[index_in(axes, own[0])] = slope;
  // A device may round a float coordinate the other way.
  const double margin = index->has_loads || !find_all(index, Op::Cast).empty() ? 1 : 0;
  for (int64_t i = 0; i < count; ++i) {
    line.low = std::min(line.low, values[0].real(i) - slope * real(i) - margin);
    line.high = std::max(line.high, values[1].real(i) - slope * real(i) + margin);
  }
  return count > 0 ? std::optional(line) : std::nullopt;
}

}  // namespace

AffineBounds affine_bounds(const Expr& index, const Axes& axes) {
  AffineBounds result{std::vector<double>(axes.size())};
  const auto own = std::ranges::find(axes, index);
  if (own != axes.end()) {
    result.slopes[own - axes.begin()] = 1;
  } else if (index.op() == Op::Linear) {
    result.low = result.high = real(index->value.integer);
    for (size_t i = 0; i < index.args().size(); ++i)
      add(result, affine_bounds(index.arg(i), axes), real(index->coefficients[i]));
  } else if (index.op() == Op::Div && index.arg(1).as_integer() > 0 && !used_axes(index, axes).empty()) {
    const auto divisor = real(size_hint(index.arg(1)));
    add(result, affine_bounds(index.arg(0), axes), 1 / divisor);
    result.low -= (divisor - 1) / divisor;
  } else if (const auto line = index.op() == Op::Mod ? std::nullopt : fit_line(index, axes)) {
    result = *line;
  } else {
    const bool known = !index->has_loads;
    result.low = real(known ? size_hint(bound(index, false)) : index->range.low);
    result.high = real(known ? size_hint(bound(index, true)) : index->range.high);
  }
  return result;
}

}  // namespace gingham::codegen
