#pragma once

#include <gingham/host_operator.h>
#include <gingham/report.h>

#include <filesystem>
#include <map>

namespace gingham {

namespace frontend {
struct Model;
}

/// The descriptive fields of an ONNX file.
struct ModelMetadata {
  std::string producer, domain, description, graph_description;
  int64_t version = 0;
  /// The entries that the model's author added, such as an alphabet or a sample rate.
  std::map<std::string, std::string> properties;
};

/// A network and its weights, tied to no device and no input size. Immutable; copies share everything.
class GINGHAM_API Model {
 public:
  /// `source` starts the messages of its errors.
  Model(std::shared_ptr<const frontend::Model> definition, std::string source);

  const ModelInfo& info() const;
  const std::string& source() const { return source_; }
  const frontend::Model& definition() const { return *definition_; }

  /// Throws an Error that lists the inputs if there is none of this name.
  size_t input_position(std::string_view name) const;

  /// The shape as that input takes it: a missing batch axis, or a missing last axis of size 1, is added. Any
  /// other difference is an Error.
  Shape fit_shape(size_t position, const Shape& shape) const;
  /// The tensor in that shape and in the input's type. Floats are rounded to other floats; any other
  /// conversion that would change a value is an Error.
  Tensor fit_input(size_t position, Tensor tensor) const;
  /// The same for all inputs, in the model's order.
  std::vector<Tensor> fit_inputs(std::vector<Tensor> tensors) const;

  /// Made-up values for an input: floats in [0, 1), and ones for the rest. Without `shape`, a free first size
  /// is 1 and any other is 64.
  Tensor sample_input(size_t position, const std::optional<Shape>& shape = {}, uint64_t seed = 0) const;

  /// The weights by name, which share the model's memory. An ONNX model has the initializers of its main
  /// graph. A Keras model or a C++ network has names such as "dense/kernel", or "encoder/dense/kernel" inside
  /// a nested model.
  std::map<std::string, Tensor> weights() const;
  /// A model in which the named weights are replaced, and which shares the others with this one. Throws an
  /// Error for an unknown name, or for a tensor whose type or shape is not the weight's.
  Model with_weights(std::map<std::string, Tensor> replacements) const;

  /// The outputs that exporters name like the next values of inputs, with those inputs: "present.0.key" and
  /// "past_key_values.0.key", or "stateN" and "state". Throws an Error if there are none.
  std::map<std::string, std::string> usual_carry() const;
  /// A model in which each of these outputs stays on the device and is the named input of the next run. It
  /// has neither among its inputs and outputs. SessionOptions::carry does the same.
  Model with_carry(const std::map<std::string, std::string>& pairs) const;

  /// What an ONNX file says about itself. It is empty for other models.
  ModelMetadata metadata() const;

  /// Writes a `.gingham` file, which holds the whole model. An older file is replaced in one step.
  void save(const std::filesystem::path& path) const;

 private:
  std::shared_ptr<const frontend::Model> definition_;
  std::string source_;
};

/// What some formats need besides the model's own file.
struct LoadOptions {
  /// For Keras: the weights of an architecture JSON, or others than the file's own.
  std::filesystem::path weights;
  /// For Keras: what computes a custom layer, by the layer's name or class. Each model takes the layer's
  /// inputs and then its weights.
  std::map<std::string, Model> replacements;
  /// For ONNX: operators of the user's own.
  HostOperators operators;
};

/// Reads a Keras or ONNX model, a Tile function or a `.gingham` file, recognised by its content.
GINGHAM_API Model load(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same for any of those but a Keras model. The weights stay in `bytes`, which need not be aligned and
/// must not change or go while the model or a session of it lives. The model keeps `owner` alive for them.
GINGHAM_API Model load_from_memory(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = {},
                                   const LoadOptions& options = {});

}  // namespace gingham
