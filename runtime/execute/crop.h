#pragma once

#include "codegen/partition/box.h"
#include "support/tensor_pool.h"

namespace gingham::runtime {

/// One tile of a tensor, with zeros where it reaches outside. It may borrow the tensor's elements.
Tensor crop(const Tensor& whole, const codegen::Box& box, const codegen::PerGridAxis& tile, TensorPool& pool);

/// Puts a tile into its place, leaving out what lies outside.
void paste(Tensor& whole, const codegen::Box& box, const codegen::PerGridAxis& tile, const Tensor& part);

}  // namespace gingham::runtime
