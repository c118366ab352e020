#pragma once

#include "frontend/layers/network.h"

namespace gingham::frontend::keras {

/// Reads a model's configuration as a layer that has a network, and weights that have no values yet. Every
/// layer that the outputs need and that cannot be computed is listed in one Error.
std::shared_ptr<layers::Layer> read_architecture(const layers::Setting& model, const layers::Release& release,
                                                 const layers::Replacements& replacements);

}  // namespace gingham::frontend::keras
