#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Evaluates a graph element by element in float64, rounding only at casts and at the outputs. It shares
/// nothing with scheduling or lowering, and is the standard that kernels are tested against. Symbols have
/// their values in the run at hand.
std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace gingham::ir
