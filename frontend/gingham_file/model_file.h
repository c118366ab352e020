#pragma once

#include <gingham/host_operator.h>

#include "frontend/model.h"
#include "support/os/files.h"

namespace gingham::frontend::gingham_file {

/// Writes a `.gingham` file, with `tuned` in place of the model's own tuned schedules.
void save(const Model& model, std::string_view tuned, const std::filesystem::path& path);

/// The weights stay in `file`.
Model load(const SharedBytes& file, const HostOperators& operators);

}  // namespace gingham::frontend::gingham_file
