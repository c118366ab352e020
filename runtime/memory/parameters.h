#pragma once

#include "codegen/program.h"
#include "runtime/memory/device_array.h"

namespace gingham::runtime {

/// A weight that may change between runs without a new compilation.
struct Parameter {
  /// Throws an Error unless they are its own.
  void require_type(DType given_dtype, const Shape& given_shape) const;

  std::string name;
  DType dtype;
  Shape shape;
  /// It must outlive the executor, or its replacement there.
  const Variable* variable;
};

/// Turns the constants of a program that follow from parameters, such as packed weights, into further inputs.
/// Returns the formula of each.
ir::Values lift_derived_weights(codegen::Program& program);

}  // namespace gingham::runtime
