#pragma once

#include <gingham/signature.h>

#include "ir/trace.h"

namespace gingham::frontend {

/// What every importer produces.
struct Model {
  ModelInfo info;
  /// Gets inputs that fit `info.inputs`. Its errors name the layer at fault; the caller adds the file's name.
  ir::Lowering lower;
};

}  // namespace gingham::frontend
