#pragma once

#include "codegen/lower/kernel.h"

namespace gingham::codegen {

/// The kernel as a complete file of OpenCL C or GLSL. It holds no text from the model.
std::string print_source(const Kernel& kernel, const ir::Target& target);

}  // namespace gingham::codegen
