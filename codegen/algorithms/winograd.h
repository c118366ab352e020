#pragma once

#include "codegen/algorithms/pipeline.h"

namespace gingham::codegen {

/// A contraction with sliding windows of constant weights as Winograd's algorithm, if that is faster:
/// transform tiles of the input, multiply each component by its own transformed weights, and transform back
/// into the epilogue. The windows are found in the index maps, so a user's own convolution gains too.
///
/// It rounds each output relative to its whole tile. So it is declined for exact sums and designed weights,
/// and a range check finds inputs that would spoil their neighbours.
std::optional<Pipeline> as_winograd(const Stage& stage, const Context& context);

}  // namespace gingham::codegen
