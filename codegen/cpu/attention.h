#pragma once

#include "codegen/algorithms/attention.h"
#include "codegen/algorithms/pipeline.h"

namespace gingham::codegen {

/// One chain for a CPU, that never holds more than a tile of the scores. Gives nothing if no tile fits.
std::optional<Pipeline> chain_attention(const AttentionFormula& formula, const Stage& mixing,
                                        const Context& context);

}  // namespace gingham::codegen
