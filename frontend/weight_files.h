#pragma once

#include "frontend/model.h"
#include "support/os/mapping.h"

namespace gingham::frontend {

/// The files that a model's weights stay in.
MappedFiles files_of(const Model& model);

/// Makes each lowering fail if one of those files has been written to, since it reads the weights again.
Model watching_its_files(Model model);

}  // namespace gingham::frontend
