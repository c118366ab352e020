#pragma once

#include <string>

#include "support/os/files.h"

// Opens the other files that a model refers to, such as external weights. Each must lie in the model's
// folder, also after links are followed.

namespace gingham::io {

/// If `model` is itself a link, the folder that it leads to counts as the model's too.
SharedBytes map_beside(const std::filesystem::path& model, const std::string& name);

/// For a model that is a folder. In a snapshot of Hugging Face's cache, links may also lead to that model's
/// blobs.
SharedBytes map_inside(const std::filesystem::path& folder, const std::string& name);

}  // namespace gingham::io
