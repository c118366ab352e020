#pragma once

#include "frontend/layers/network.h"

// Reads how the layers of a model are connected.

namespace gingham::frontend::keras {

/// The type that marks an input of strings or complex numbers.
constexpr DType kNotNumeric = DType::Index;

using ReadLayer = std::function<std::shared_ptr<layers::Layer>(const layers::Setting& record)>;

/// These give `model` its children and its network, from its record.
void read_sequential(layers::Layer& model, const layers::Setting& record, const ReadLayer& read_layer);
void read_functional(layers::Layer& model, const layers::Setting& record, const layers::Release& release,
                     const ReadLayer& read_layer);

}  // namespace gingham::frontend::keras
