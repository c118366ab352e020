#pragma once

#include <filesystem>

#include "frontend/layers/replacement.h"
#include "frontend/model.h"

namespace gingham::frontend::keras {

struct LoadOptions {
  /// The weights of an architecture JSON, or others than a model file's own.
  std::filesystem::path weights;
  layers::Replacements replacements;
};

/// Reads a Keras model. Errors name the cause and the layer at fault; the caller adds the file's name.
Model load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace gingham::frontend::keras
