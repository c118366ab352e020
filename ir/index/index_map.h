#pragma once

#include "ir/expr.h"

namespace gingham::ir {

/// Solves `index == position` for `axes`, where `index` is a one-to-one map of them onto `shape`: any mix of
/// transposes and reshapes. Gives nothing for any other map.
std::optional<Dims> invert(const Axes& axes, const Dims& index, const Dims& shape, const Dims& position);

/// The variables in `expr` that are not among `axes`, in the order that visit() meets them.
Axes other_axes(const Expr& expr, const Axes& axes);

/// How far `offset` moves on average when `axis` grows by one, with symbols at their present values.
double stride_along(const Expr& offset, const Axis& axis);

/// Whether `offset` is a multiple of `axis` plus something that does not depend on it, and that multiple.
std::optional<int64_t> coefficient_of(const Expr& offset, const Expr& axis);

}  // namespace gingham::ir
