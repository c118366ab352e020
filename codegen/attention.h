#pragma once

#include "codegen/algorithms.h"

namespace gingham::codegen {

/// A contraction, a softmax of its result, and a contraction over the softmax's axis, as one chain that never
/// holds more than a tile of the scores. Each stage must be the only reader of the one before. Gives nothing
/// if they are something else, or too small to gain.
std::optional<Pipeline> as_attention(const Stage& scores, const Stage& softmax, const Stage& mixing,
                                     const Context& context);

}  // namespace gingham::codegen
