#pragma once

#include <filesystem>
#include <map>

#include "frontend/model.h"

namespace gingham::frontend::keras {

/// Computes a layer whose computation is not in the file, from its input tensors and its stored weights.
using Replacement = std::function<ir::Values(const ir::Values& inputs, const ir::Values& weights)>;

struct LoadOptions {
  /// The weights of an architecture JSON, or others than a model file's own.
  std::filesystem::path weights;
  /// By layer name or by class; the name wins.
  std::map<std::string, Replacement> replacements;
};

/// Whether this is for load(), going by its first bytes: a folder, a zip, HDF5 or a JSON object.
bool recognises(const std::filesystem::path& path);

/// Reads a Keras model. Errors name the cause and the layer at fault; the caller adds the file's name.
Model load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace gingham::frontend::keras
