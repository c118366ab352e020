#pragma once

#include <filesystem>

#include "frontend/model.h"

namespace gingham::frontend::onnx {

/// Whether a file that starts with these bytes may be an ONNX model. The format has no signature, so ask
/// last.
bool recognizes(std::span<const std::byte> bytes);

/// Reads a model whose weights stay in the mapped file. One Error lists all the operators that are not
/// supported.
Model load(const std::filesystem::path& path);

}  // namespace gingham::frontend::onnx
