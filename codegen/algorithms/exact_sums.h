#pragma once

#include "codegen/fusion/fuse.h"

namespace gingham::codegen {

/// Sets Stage::exact on the contractions that must be summed directly.
///
/// The direct sum of zeros is zero, and equal inputs give equal sums. A fast algorithm gives noise in their
/// place. That does no harm to a smooth function of the sum, but a comparison, a rounding, a division, a root
/// or a logarithm can amplify it without bound, and so can whoever reads the graph's outputs.
void mark_exact_sums(const Values& outputs, const Constants& constants, Fused& fused);

}  // namespace gingham::codegen
