#pragma once

#include "codegen/task.h"

namespace gingham::codegen {

/// Makes a task of each stage. With `merge`, stages that gain from passing tiles of their results on through
/// local memory become one task: attention, and on a CPU, layers that can run in bands.
Tasks fuse_tiles(Fused fused, const Context& context, bool merge);

}  // namespace gingham::codegen
