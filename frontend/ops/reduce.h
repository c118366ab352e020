#pragma once

#include "frontend/ops/elementwise.h"

namespace gingham::frontend::ops {

using ir::Reducer;

/// With `keep`, reduced axes stay with size 1. ArgMax and ArgMin give Int32. On Bool, Max is "any" and Min
/// "all".
Value reduce(const Value& x, Reducer reducer, const std::vector<int>& axes, bool keep = false);
Value mean(const Value& x, const std::vector<int>& axes, bool keep = false);
Value log_sum_exp(const Value& x, const std::vector<int>& axes, bool keep = false);

Value softmax(const Value& x, const std::vector<int>& axes);
Value log_softmax(const Value& x, const std::vector<int>& axes);

/// The running reduction along an axis. An `exclusive` one leaves out each element itself.
Value cumulative(const Value& x, Reducer reducer, int axis, bool exclusive = false, bool reverse = false);

struct Ranked {
  Value values;
  /// Int32.
  Value indices;
};
/// The k largest or smallest along an axis, best first; of equal elements, the earlier. NaN is the largest.
Ranked top_k(const Value& x, const Expr& k, int axis, bool largest = true);

}  // namespace gingham::frontend::ops
