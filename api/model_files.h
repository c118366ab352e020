#pragma once

#include "frontend/model.h"
#include "support/os/mapping.h"

namespace gingham {

/// The files that a model's weights stay in.
MappedFiles files_of(const frontend::Model& model);

}  // namespace gingham
