#pragma once

#include <gingham/host_operator.h>

#include <filesystem>

#include "frontend/model.h"
#include "frontend/onnx/write.h"

namespace gingham::frontend::onnx {

/// Whether a file that starts with these bytes may be an ONNX model. The format has no signature, so ask
/// last.
bool recognizes(std::span<const std::byte> bytes);

/// Reads a model whose weights stay in the mapped file. One Error lists all that is not supported in it.
Model load(const std::filesystem::path& path, const HostOperators& custom = {});
Model load(const SharedBytes& bytes, const ExternalData& external, const HostOperators& custom);
Model load(Serialized model, const HostOperators& custom = {});

/// In alphabetical order, with "domain." before those outside the default domain.
std::vector<std::string> supported_operators();

}  // namespace gingham::frontend::onnx
