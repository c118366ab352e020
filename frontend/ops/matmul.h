#pragma once

#include "frontend/ops/elementwise.h"

namespace gingham::frontend::ops {

/// NumPy's `matmul`: leading axes broadcast, and either operand may be a vector. A dense layer of any rank is
/// `add_bias(matmul(x, kernel), bias)`.
Value matmul(const Value& a, const Value& b);

/// NumPy's `einsum`, with ellipses, repeated letters and an implicit output.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace gingham::frontend::ops
