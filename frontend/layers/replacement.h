#pragma once

#include <map>

#include "ir/graph.h"

namespace gingham::frontend::layers {

/// Computes a layer whose computation is not in the file, from its input tensors and its stored weights.
using Replacement = std::function<ir::Values(const ir::Values& inputs, const ir::Values& weights)>;

/// By layer name or by class; the name wins.
using Replacements = std::map<std::string, Replacement>;

}  // namespace gingham::frontend::layers
