#include "frontend/ops/reduce.h"

#include <algorithm>
#include <cmath>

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

/// An Int32 that orders as the element does, with NaN as the largest. Unlike a float, it is never stored in
/// fewer bits. Wider types stay as they are.
Expr sort_key(const Expr& x) {
  if (bits(x.type()) == 64 || x.type() == DType::UInt32) return x;
  if (!is_float(x.type())) return ir::cast(DType::Int32, x);
  const Expr pattern = bitcast(DType::Int32, ir::cast(DType::Float32, x)), magnitude = pattern & INT32_MAX;
  return select(magnitude > 0x7f800000, ir::highest(DType::Int32),
                select(pattern < 0, -magnitude, magnitude));
}

/// Finds the places of the k best keys along the last axis, in linear time for a small k.
///
/// They all lie in the k blocks whose own best keys are best. Those blocks are found the same way, and only
/// their keys are sorted.
class Selection {
 public:
  Selection(const Value& keys, const Expr& k, bool largest)
      : rows_(ir::axes_for(part(keys.shape(), 0, keys.rank() - 1))), k_(k), largest_(largest) {
    // Longer blocks make for fewer levels, but leave more to sort at each.
    constexpr int64_t kLongestBlock = 64, kMostSorted = 512;
    const auto room = std::min<int64_t>(kMostSorted, std::lround(2 * std::sqrt(ir::size_hint(keys.dim(-1)))));
    while (block_ < kLongestBlock && ir::size_hint(k) * block_ * 2 <= room &&
           ir::holds(k * block_ <= kMostSorted * 2))
      block_ *= 2;
  }

  Value best(const Value& keys) const {
    const Expr size = keys.dim(-1);
    if (ir::size_hint(size) <= std::max<int64_t>(ir::size_hint(k_), 1) * block_ * 2) {
      // A size that changes may leave fewer blocks than are asked for.
      const Axis place(max(size, k_));
      return sorted(along_rows(place, key_at(keys, place)));
    }
    // The blocks go back into their order, so that the earlier of two equal keys still wins.
    const Value ranked = best(best_of_blocks(keys)), order = ir::argsort(ranked, -1, false);
    const Axis pick(k_), candidate(k_ * block_);
    const Value blocks = along_rows(pick, at(ranked, at(order, pick)));
    const auto source = [&](const Expr& i) {
      return ir::cast(DType::Index, at(blocks, i / block_)) * block_ + i % block_;
    };
    const Value picks = sorted(along_rows(candidate, key_at(keys, source(candidate))));
    return along_rows(pick, ir::cast(DType::Int32, source(ir::cast(DType::Index, at(picks, pick)))));
  }

 private:
  Expr at(const Value& x, const Expr& place) const { return x.at(ir::position(rows_) + Dims{place}); }
  template <typename Formula>
  Value along_rows(const Axis& place, const Formula& element) const {
    return ir::compute(rows_ + Axes{place}, element);
  }
  Value sorted(const Value& keys) const { return narrow(ir::argsort(keys, -1, largest_), -1, 0, k_); }

  /// Past the end is the worst key, which comes later than any real one that equals it.
  Expr key_at(const Value& keys, const Expr& place) const {
    const DType type = keys.dtype();
    const Expr worst = largest_         ? ir::lowest(type)
                       : is_float(type) ? Expr::real(type, NAN)
                                        : ir::highest(type);
    return select(place < keys.dim(-1), at(keys, place), worst);
  }

  Value best_of_blocks(const Value& keys) const {
    const Axis block(ir::ceil_div(keys.dim(-1), block_)), within(block_);
    const Expr key = key_at(keys, block * block_ + within);
    const auto over_block = [&](Reducer reducer, const Expr& term) {
      return along_rows(block, ir::Reduction{reducer, {within}, term});
    };
    if (largest_ || !is_float(key.type())) return over_block(largest_ ? Reducer::Max : Reducer::Min, key);
    // Min gives NaN if any key is one, but here a NaN is best only if all are.
    return where(over_block(Reducer::Min, is_nan(key)), full(key.type(), {}, NAN),
                 over_block(Reducer::Min, select(is_nan(key), ir::highest(key.type()), key)));
  }

  Axes rows_;
  Expr k_;
  bool largest_;
  int64_t block_ = 4;
};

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
    fail("cannot take the top {} of {} elements", ir::size_hint(k), ir::size_hint(x.dim(axis)));
  }
  const Value keys = move_axis(map(x, sort_key), axis, -1);
  const Value places = k.is(1) && !is_float(keys.dtype())
                           ? reduce(keys, largest ? Reducer::ArgMax : Reducer::ArgMin, {-1}, true)
                           : Selection(keys, k, largest).best(keys);
  const Value indices = move_axis(places, -1, axis);
  return {gather_elements(x, indices, axis), indices};
}

}  // namespace gingham::frontend::ops
