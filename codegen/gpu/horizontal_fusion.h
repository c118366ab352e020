#pragma once

#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// Makes one stage of dense layers that read the same input and have the same sizes, such as attention's
/// queries, keys and values. That fills a GPU where each alone would not, and saves launches.
void fuse_horizontally(Fused& fused, const Context& context);

}  // namespace gingham::codegen
