#pragma once

#include "frontend/model.h"
#include "support/os/mapping.h"

namespace gingham::frontend {

/// The files that a model's weights stay in.
MappedFiles files_of(const Model& model);

}  // namespace gingham::frontend
