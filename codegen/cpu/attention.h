#pragma once

#include "codegen/algorithms/attention.h"
#include "codegen/algorithms/pipeline.h"

namespace gingham::codegen {

/// Attention as a tile fusion that never holds more than one tile of the scores. Returns nothing if no tile
/// fits.
std::optional<Pipeline> fuse_cpu_attention(const AttentionFormula& formula, const Stage& mixing,
                                           const Context& context);

}  // namespace gingham::codegen
