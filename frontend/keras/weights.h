#pragma once

#include "frontend/keras/archive.h"
#include "frontend/keras/hdf5.h"
#include "frontend/layers/network.h"

// Gives each weight of a model its value. One that is missing or left over is an Error. Shapes are checked
// when the model is lowered.

namespace gingham::frontend::keras {

/// From an HDF5 file of either layout. Vocabularies come from `archive`, if there is one.
void bind_weights(layers::Layer& model, const layers::Release& release, const Hdf5File& file,
                  const Archive* archive = nullptr);

/// From a file of any kind that holds weights: HDF5, a `.keras` model, or the JSON index of shards.
void bind_weights(layers::Layer& model, const layers::Release& release, const std::filesystem::path& path);

}  // namespace gingham::frontend::keras
