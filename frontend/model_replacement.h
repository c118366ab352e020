#pragma once

#include "frontend/model.h"

namespace gingham::frontend {

/// Computes a layer with a model whose inputs are the layer's inputs and then its weights.
struct ModelReplacement {
  ir::Values operator()(const ir::Values& inputs, const ir::Values& weights) const;

  Model model;
  /// Where the model came from, for error messages.
  std::string source;
};

}  // namespace gingham::frontend
