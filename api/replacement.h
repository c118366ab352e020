#pragma once

#include <gingham/model.h>

#include "frontend/layers/replacement.h"

namespace gingham {

/// Computes a layer with a model whose inputs are the layer's inputs and then its weights.
frontend::layers::Replacement as_replacement(const Model& model);

}  // namespace gingham
