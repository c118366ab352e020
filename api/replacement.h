#pragma once

#include <gingham/model.h>

#include "ir/graph.h"

namespace gingham {

/// Computes a layer with a model whose inputs are the layer's inputs and then its weights.
struct ModelReplacement {
  ir::Values operator()(const ir::Values& inputs, const ir::Values& weights) const;

  Model model;
};

}  // namespace gingham
