#pragma once

#include "codegen/schedule/schedule.h"

namespace gingham::codegen {

/// The call of the device's library, if the stage is one product of two matrices in memory and nothing more.
std::optional<LibraryGemm> as_library_gemm(const Stage& stage, const Context& context);

}  // namespace gingham::codegen
