#pragma once

#include <gingham/tensor.h>

#include <optional>

namespace gingham {

/// An input or an output, as the model declares it.
struct TensorInfo {
  std::string name;
  DType dtype = DType::Float32;
  /// -1 for a free size. Absent when even the rank is free.
  std::optional<Shape> shape;
  /// If the model names its free sizes, a name or nothing for each axis. Sizes of one name are equal.
  std::vector<std::string> size_names;
};

struct LayerInfo {
  std::string name;
  /// The Keras class or the ONNX operator.
  std::string kind;
  int64_t parameters = 0;
};

struct ModelInfo {
  std::string name;
  /// The format and its writer, such as "Keras 3.8.0".
  std::string format;
  std::vector<TensorInfo> inputs, outputs;
  std::vector<LayerInfo> layers;
};

}  // namespace gingham
