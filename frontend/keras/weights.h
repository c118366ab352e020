#pragma once

#include "frontend/keras/archive.h"
#include "frontend/keras/hdf5.h"
#include "frontend/layers/network.h"
#include "support/containers.h"
#include "support/text.h"

// Gives each weight of a model its value. One that is missing or left over is an Error. Shapes are checked
// when the model is lowered.

namespace gingham::frontend::keras {

using layers::Datum;
using layers::Layer;
using layers::Release;
using layers::Weight;

/// From an HDF5 file of either layout. Vocabularies come from `archive`, if there is one.
void bind_weights(Layer& model, const Release& release, const Hdf5File& file,
                  const Archive* archive = nullptr);

/// From a file of any kind that holds weights: HDF5, a `.keras` model, or the JSON index of shards.
void bind_weights(Layer& model, const Release& release, const std::filesystem::path& path);

// The two ways in which Keras lays out weights in HDF5.

/// `.h5` files: below the group `root`, a group for each layer of the model, with a flat list of weights.
void bind_by_position(Layer& model, const Release& release, const Hdf5File& file, const std::string& root);

/// `.keras` and `.weights.h5` files: a tree that follows Python's attributes, perhaps in several shards.
void bind_by_path(Layer& model, const Release& release, const std::vector<const Hdf5File*>& files,
                  const Archive* archive);

/// A custom layer: nothing tells what weights it has but the file.
inline bool is_custom(const Layer* layer) { return !layer->kind && !layer->network; }

inline bool has_part(std::string_view path, std::string_view part) {
  return contains(split(path, '/'), part);
}

}  // namespace gingham::frontend::keras
