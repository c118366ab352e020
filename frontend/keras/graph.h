#pragma once

#include "frontend/layers/network.h"

// Reads how the layers of a model are joined.

namespace gingham::frontend::keras {

/// Stands for the type of an input of strings or complex numbers.
constexpr DType kNotNumeric = DType::Index;

using ReadLayer = std::function<std::shared_ptr<layers::Layer>(const layers::Setting& record)>;

/// These give `model` its children and its network, from its record.
void read_sequential(layers::Layer& model, const layers::Setting& record, const layers::Release& release,
                     const ReadLayer& read_layer);
void read_functional(layers::Layer& model, const layers::Setting& record, const layers::Release& release,
                     const ReadLayer& read_layer);

}  // namespace gingham::frontend::keras
