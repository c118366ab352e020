#pragma once

#include <gingham/tensor.h>

#include "ir/op.h"

// A host tensor's elements as the scalars that expressions evaluate to. Positions are row-major.

namespace gingham::ir {

inline Scalar element_of(const Tensor& tensor, int64_t position) {
  return is_float(tensor.dtype()) ? Scalar{.real = tensor.real(position)} : Scalar{tensor.integer(position)};
}

inline void set_element(Tensor& tensor, int64_t position, Scalar value) {
  if (is_float(tensor.dtype())) return tensor.set_real(position, value.real);
  tensor.set_integer(position, value.integer);
}

}  // namespace gingham::ir
