#pragma once

#include "codegen/program.h"

namespace gingham::runtime {

/// Reorders the launches so that, of two branches that meet, the one with the higher peak runs first, while
/// the other's result does not yet take room. A program with loops, branches or host calls stays as it is.
void reorder_for_memory(codegen::Program& program);

}  // namespace gingham::runtime
