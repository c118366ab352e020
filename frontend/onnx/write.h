#pragma once

#include "frontend/onnx/file.h"

// Writes ONNX's protobuf messages.

namespace gingham::frontend::onnx {

/// A serialized model, and the external data that it refers to, by location.
struct Serialized {
  std::string bytes;
  std::map<std::string, SharedBytes> external;
};

/// Serializes the graph, the opsets, the producer and the parameters of a file that has no functions. With
/// `external`, tensors are not copied into the message but shared as external data.
Serialized serialize(const File& file, bool external);

/// The bytes that `file` was read from, with some initializers of the main graph replaced. All of those
/// initializers become external data, so none is copied.
Serialized replace_initializers(const File& file, const std::map<std::string, Tensor>& replacements);

}  // namespace gingham::frontend::onnx
