#include "frontend/ops/reduce.h"

#include <algorithm>

#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

Value exponential(const Value& x) { return map(x, ir::exp); }

/// `x` less its greatest element, in a type that is wide enough to sum.
Value below_peak(const Value& x, const std::vector<int>& axes) {
  require_float(x, "the input");
  return subtract(widen(x), reduce(widen(x), Reducer::Max, axes, true));
}

}  // namespace

Value reduce(const Value& x, Reducer reducer, const std::vector<int>& axes, bool keep) {
  const std::vector<int> places = normalize_axes(axes, x.rank());
  if (places.empty() && reducer != Reducer::ArgMax && reducer != Reducer::ArgMin) return x;
  const Axes all = ir::axes_for(x.shape());
  Axes kept, reduced;
  for (int i = 0; i < x.rank(); ++i) {
    if (std::ranges::count(places, i) == 0) {
      kept.push_back(all[i]);
    } else {
      reduced.push_back(all[i]);
      if (keep) kept.emplace_back(1);
    }
  }
  return ir::compute(kept, ir::Reduction{reducer, reduced, x.at(ir::position(all))});
}

Value mean(const Value& x, const std::vector<int>& axes, bool keep) {
  Expr count = 1;
  for (int axis : axes) count = count * x.dim(axis);
  const Value terms = is_float(x.dtype()) || bits(x.dtype()) >= 32 ? widen(x) : cast(x, DType::Int32);
  return map(reduce(terms, Reducer::Sum, axes, keep), [&](const Expr& total) {
    return ir::cast(x.dtype(), truncated_div(total, ir::cast(total.type(), count)));
  });
}

Value log_sum_exp(const Value& x, const std::vector<int>& axes, bool keep) {
  require_float(x, "the input");
  const Value peak = map(reduce(widen(x), Reducer::Max, axes, true),
                         [](const Expr& e) { return select(is_inf(e), number(e, 0), e); });
  const Value total = reduce(exponential(subtract(widen(x), peak)), Reducer::Sum, axes, true);
  const Value result = cast(add(map(total, ir::log), peak), x.dtype());
  return keep ? result : squeeze(result, axes);
}

Value softmax(const Value& x, const std::vector<int>& axes) {
  const Value terms = exponential(below_peak(x, axes));
  return cast(divide(terms, reduce(terms, Reducer::Sum, axes, true)), x.dtype());
}

Value log_softmax(const Value& x, const std::vector<int>& axes) {
  const Value shifted = below_peak(x, axes);
  // The peak's own term, 1, is kept out of the sum, where it would swallow the digits of a result near 0.
  // Its share fades with the distance, so that two evaluations which differ in their last digit still add up.
  const auto share = [](const Expr& e) { return max(e + 1.0, 0.0); };
  const auto total = [&](const Activation& term) {
    return reduce(map(shifted, term), Reducer::Sum, axes, true);
  };
  const Value others = total([&](const Expr& e) { return exp(e) - share(e); });
  const Value peaks = total(share);
  const Value scale = zip(others, peaks, [](const Expr& a, const Expr& b) { return log1p(a + (b - 1.0)); });
  return cast(subtract(shifted, scale), x.dtype());
}

Value cumulative(const Value& x, Reducer reducer, int axis, bool exclusive, bool reverse) {
  axis = normalize_axis(axis, x.rank());
  Value terms = widen(reverse ? flip(x, axis) : x);
  if (exclusive) {
    Dims before(x.rank(), 0), after(x.rank(), 0);
    before[axis] = 1;
    after[axis] = -1;
    terms = pad(terms, before, after, PadMode::Constant, ir::identity(reducer, terms.dtype())[0]);
  }
  const Value result = cast(ir::scan(terms, axis, reducer), x.dtype());
  return reverse ? flip(result, axis) : result;
}

Ranked top_k(const Value& x, const Expr& k, int axis, bool largest) {
  axis = normalize_axis(axis, x.rank());
  if (ir::holds((k < 0) | (k > x.dim(axis)))) {
    fail("cannot take the top {} of {} elements", ir::typical(k), ir::typical(x.dim(axis)));
  }
  const Value indices = narrow(ir::argsort(x, axis, largest), axis, 0, k);
  return {gather_elements(x, indices, axis), indices};
}

}  // namespace gingham::frontend::ops
