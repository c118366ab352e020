#pragma once

#include <gingham/host_operator.h>

#include <functional>

#include "frontend/model.h"
#include "testing/scratch.h"

// Writes small ONNX files. Each function gives one protobuf field, and a message is its fields joined with
// `+`.

namespace gingham::testing {

using Fields = std::string;
using Tensors = std::vector<Tensor>;

Fields field(uint32_t tag, int64_t number);
Fields field(uint32_t tag, const std::string& bytes);

/// The fields of a TensorProto, but for its data.
Fields tensor_header(const std::string& name, DType dtype, const Shape& shape);

// Fields of a graph. Names are separated by spaces, and "-" is an omitted one.
Fields node(const std::string& kind, const std::string& inputs, const std::string& outputs,
            const Fields& attributes = {});
Fields weights(const std::string& name, const Tensor& tensor);
Fields input(const std::string& name, DType dtype = DType::Float32);
Fields outputs(const std::string& names);

// Fields of a node.
Fields attribute(const std::string& name, int64_t value);
Fields attribute(const std::string& name, const std::vector<int64_t>& values);
Fields real_attribute(const std::string& name, float value);
Fields text_attribute(const std::string& name, const std::string& text);
Fields graph_attribute(const std::string& name, const Fields& graph);

std::string model_bytes(const Fields& graph, int64_t opset = 21, const Fields& more = {});

Tensor floats(const std::vector<float>& values);
Tensor integers(const std::vector<int64_t>& values);
template <typename T>
Tensor scalar(T value) {
  return Tensor(Shape{}, std::vector<T>{value});
}
std::vector<double> elements(const Tensor& tensor);

/// A model in a file of its own.
class OnnxFile {
 public:
  explicit OnnxFile(const std::string& bytes) : path_(folder.write("model/model.onnx", bytes)) {}

  const std::filesystem::path& path() const { return path_; }
  frontend::Model load(const HostOperators& custom = {}) const;
  /// With the reference evaluator.
  Tensors evaluate(Tensors inputs, const HostOperators& custom = {}) const;
  /// The message of the Error that evaluate() throws.
  std::string error(const Tensors& inputs = {}) const;

  ScratchFolder folder;

 private:
  std::filesystem::path path_;
};

}  // namespace gingham::testing
