#pragma once

#include "ir/expr.h"

// Functions that take whole periods off their argument, and must do so exactly however large it is. They take
// Float32 or Float64.

namespace gingham::codegen {

/// sin(x + quarters · π/2).
ir::Expr sine(const ir::Expr& x, int quarters);

/// std::fmod. A quotient beyond 2^128 in Float32, or 2^330 in Float64, gives NaN.
ir::Expr float_remainder(const ir::Expr& a, const ir::Expr& b);

}  // namespace gingham::codegen
