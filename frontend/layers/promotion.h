#pragma once

#include "frontend/layers/call.h"

namespace gingham::frontend::layers {

/// The common type of two operands: a float rather than an integer, and otherwise the wider one.
DType promote(DType a, DType b);

/// The operands as tensors of one type. A bare number, or a list of them, takes the tensors' type, except
/// that a fraction makes integers floats.
Values common_tensors(const std::vector<Setting>& operands);

/// The first argument of an operation, as a tensor.
inline Value operand(Call& call) { return common_tensors({call.first()})[0]; }

/// `x`, or `x` as float32 if it is no float.
Value as_float(const Value& x);

}  // namespace gingham::frontend::layers
