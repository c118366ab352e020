#pragma once

#include "ir/expr.h"

namespace gingham::codegen {

/// An exp, log, sin, cos, atan, tanh, erf, pow or fmod as plain arithmetic, within about 1e-6 in Float32 and
/// 1e-14 in Float64. Drivers' own are slow on CPUs and loosely specified in GLSL, where some are missing or
/// give NaN for large arguments, and none takes Float64.
ir::Expr expand_elementary(ir::Op op, const ir::Expr& x, const ir::Expr& y);

inline bool is_elementary(const ir::Expr& expr) {
  return (expr.op() >= ir::Op::Exp && expr.op() <= ir::Op::Pow) ||
         (expr.op() == ir::Op::Mod && is_float(expr.type()));
}

}  // namespace gingham::codegen
