// Bounds on indices: numeric ones for every node, and symbolic ones where sizes are symbols.

#include <gingham/error.h>

#include <algorithm>

#include "ir/index/algebra.h"
#include "support/numbers.h"

namespace gingham::ir {
namespace {

__extension__ using Wide = __int128;

Range span_of(std::initializer_list<Wide> values) {
  const auto narrow = [](Wide x) {
    return static_cast<int64_t>(std::clamp<Wide>(x, -Range::kUnbounded, Range::kUnbounded));
  };
  return {narrow(std::min(values)), narrow(std::max(values))};
}

Range range_of_sum(const ExprNode& node) {
  Wide low = node.value.integer, high = low;
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Range term = node.args[i]->range;
    const Range scaled =
        span_of({Wide{term.low} * node.coefficients[i], Wide{term.high} * node.coefficients[i]});
    low += scaled.low;
    high += scaled.high;
  }
  return span_of({low, high});
}

Range range_of_cast(DType from) {
  constexpr int64_t kLargest = int64_t{1} << 30;
  if (from == DType::Bool) return {0, 1};
  const int64_t high = is_float(from) || bits(from) > 16 ? kLargest : int64_t{1} << bits(from);
  return {is_signed(from) ? -high : 0, high};
}

/// Replaces a multiple of y / d by the nearest bound that is linear in y, so that it can cancel against y.
Expr relax_divisions(const Expr& x) {
  Linear sum(x);
  for (const auto& [term, coefficient] : Linear(x).terms) {
    const int64_t divisor = term.op() == Op::Div ? term.arg(1).as_integer().value_or(0) : 0;
    if (divisor <= 0 || coefficient % divisor != 0) continue;
    sum.add(term, -coefficient).add(term.arg(0) - (coefficient > 0 ? 0 : divisor - 1), coefficient / divisor);
  }
  return sum.expr();
}

}  // namespace

Range derive_range(const ExprNode& node) {
  if (node.op == Op::Literal && !is_float(node.type)) return span_of({node.value.integer});
  if (node.type != DType::Index) return {};
  if (node.op == Op::Symbol) return node.range;
  if (node.op == Op::Linear) return range_of_sum(node);
  const Range a = node.args.front()->range, b = node.args.back()->range;
  switch (node.op) {
    case Op::Variable: return {0, std::max<int64_t>(a.high - 1, 0)};
    case Op::Cast: return range_of_cast(node.args[0].type());
    case Op::Mul:
      return span_of(
          {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
    case Op::Div: {
      if (b.low < 0) return span_of({a.low, a.high, -a.low, -a.high});
      const int64_t least = std::max<int64_t>(b.low, 1), most = std::max<int64_t>(b.high, 1);
      return span_of({floor_div(a.low, least), floor_div(a.high, least), b.low ? floor_div(a.low, most) : 0,
                      floor_div(a.high, most)});
    }
    case Op::Mod:
      if (b.low < 0) return span_of({b.low, b.high, 0});
      return {0, std::max<int64_t>(a.low >= 0 ? std::min(a.high, b.high - 1) : b.high - 1, 0)};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return span_of({node.args[1]->range.low, node.args[1]->range.high, b.low, b.high});
    default: return {};
  }
}

Expr bound(const Expr& x, bool upper) {
  if (x->variables == 0) return x;
  switch (x.op()) {
    case Op::Variable: return upper ? x.arg(0) - 1 : 0;
    case Op::Linear: {
      Linear sum(x->value.integer);
      for (size_t i = 0; i < x.args().size(); ++i) {
        sum.add(bound(x.arg(i), upper == (x->coefficients[i] > 0)), x->coefficients[i]);
      }
      return sum.expr();
    }
    case Op::Mul:
      if (x.arg(0)->range.low < 0 || x.arg(1)->range.low < 0 || !upper) break;
      return bound(x.arg(0), true) * bound(x.arg(1), true);
    case Op::Div:
      if (x.arg(1)->variables != 0 || x.arg(1)->range.low < 0) break;
      // (n - 1) / d is at most (n + d - 1) / d - 1, which is exact where d divides n.
      return upper ? (bound(x.arg(0), true) + x.arg(1)) / x.arg(1) - 1 : bound(x.arg(0), false) / x.arg(1);
    case Op::Mod:
      if (x.arg(1)->variables != 0 || x.arg(1)->range.low < 1) break;
      return upper ? x.arg(1) - 1 : 0;
    case Op::Min:
    case Op::Max:
      if (upper != (x.op() == Op::Min)) break;
      return bound(x.arg(x.arg(0)->variables == 0 ? 0 : 1), upper);
    default: break;
  }
  return upper ? x->range.high : x->range.low;
}

bool provably_negative(const Expr& index) {
  if (index->range.high < 0) return true;
  if (!index->has_symbols || index->range.low >= 0) return false;
  try {
    const Expr highest = bound(index, true);
    return highest->range.high < 0 || relax_divisions(highest)->range.high < 0;
  } catch (const Error&) {
    return false;  // A bound beyond 64 bits proves nothing.
  }
}

}  // namespace gingham::ir
