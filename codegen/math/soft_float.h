#pragma once

#include "ir/expr.h"

// Float64 on a device that has 64-bit integers but no such floats, as Intel's recent GPUs do. A number is the
// UInt64 of its bits, and results are rounded as IEEE 754 says.

namespace gingham::codegen::soft_float {

/// Add, Sub, Mul, Div, Fma, Neg, Abs, Sqrt, or a comparison.
ir::Expr apply(ir::Op op, const std::vector<ir::Expr>& args);

/// From a Float32 or an integer of 32 or 64 bits.
ir::Expr from(const ir::Expr& x);
ir::Expr to_single(const ir::Expr& x);
/// Drops the fraction, and saturates. `type` is Int64 or UInt64.
ir::Expr to_integer(DType type, const ir::Expr& x);

}  // namespace gingham::codegen::soft_float
