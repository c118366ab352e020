#pragma once

#include "ir/expr.h"

namespace gingham::codegen {

/// A Float32 exp, log, sin, cos, atan, tanh, erf or pow as plain arithmetic, within about 1e-6. Drivers' own
/// are slow on CPUs and loosely specified in GLSL, where some are missing or give NaN for large arguments.
ir::Expr expand_elementary(ir::Op op, const ir::Expr& x, const ir::Expr& y);

inline bool is_elementary(ir::Op op) { return op >= ir::Op::Exp && op <= ir::Op::Pow; }

}  // namespace gingham::codegen
