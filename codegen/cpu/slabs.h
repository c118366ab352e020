#pragma once

#include "codegen/contraction.h"

namespace gingham::codegen {

// A CPU takes a contraction's long depth one slab at a time, so that both operands' parts stay in its L2
// cache.

/// How many of the depth's leading axes count the slabs: none if the depth is short, or has no axes that fit.
size_t slab_axes(const Axes& depth, const Family& family);

/// Splits an axis of the depth in two, if slabs of a good size need that.
void cut_into_slabs(Contraction& contraction, const Family& family);

}  // namespace gingham::codegen
