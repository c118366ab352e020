#pragma once

#include "codegen/contraction.h"
#include "codegen/lower/kernel_builder.h"

namespace gingham::codegen {

/// The bindings and the scalars of ir/library_gemm.h, if the stage is one product of two matrices in memory
/// and nothing more. The kernel has no body.
std::optional<BoundKernel> as_library_gemm(const Stage& stage, const Context& context);

}  // namespace gingham::codegen
