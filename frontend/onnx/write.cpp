#include "frontend/onnx/write.h"

#include <protozero/pbf_writer.hpp>

#include "frontend/onnx/tensors.h"
#include "frontend/onnx/types.h"
#include "support/fail.h"
#include "support/text.h"

// The field numbers are those of onnx.proto.

namespace gingham::frontend::onnx {
namespace {

/// Constructed from a parent and a field number, it writes a nested message until it is destroyed.
using Message = protozero::pbf_writer;

void write_entry(Message message, const std::string& key, const std::string& value) {
  message.add_string(1, key);
  message.add_string(2, value);
}

class Writer {
 public:
  explicit Writer(bool external) : is_external_(external) {}

  void tensor(Message message, const std::string& name, const Tensor& tensor, const std::string& location) {
    // ONNX Runtime wants shapes and axes inline, and a small tensor is not worth a section of its own.
    constexpr size_t kMostInlineBytes = 256;
    for (const int64_t size : tensor.shape()) message.add_int64(1, size);
    message.add_int64(2, type_code(tensor.dtype()));
    message.add_string(8, name);
    if (is_external_ && tensor.bytes().size() > kMostInlineBytes) {
      write_entry({message, 13}, "location", location);
      message.add_int64(14, 1);
      external[location] = {tensor.bytes(), std::make_shared<const Tensor>(tensor)};
      return;
    }
    if ((inline_bytes_ += tensor.bytes().size()) > INT32_MAX)
      fail("the weights take more than 2 GiB, which is the limit of one ONNX file");
    const std::string_view bytes = as_text(tensor.bytes());
    message.add_bytes(9, bytes.empty() ? "" : bytes.data(), bytes.size());
  }

  void initializers(Message& graph, const std::map<std::string, Tensor>& tensors) {
    for (const auto& [name, stored] : tensors) tensor({graph, 5}, name, stored, "initializer:" + name);
  }

  void graph(Message message, const Graph& graph) {
    for (const Node& each : graph.nodes) node({message, 1}, each);
    message.add_string(2, graph.name);
    initializers(message, graph.initializers);
    for (const Port& input : graph.inputs) port({message, 11}, input.info);
    for (const Port& output : graph.outputs) port({message, 12}, output.info);
  }

  std::map<std::string, SharedBytes> external;

 private:
  void node(Message message, const Node& node) {
    for (const std::string& input : node.inputs) message.add_string(1, input);
    for (const std::string& output : node.outputs) message.add_string(2, output);
    message.add_string(3, node.name);
    message.add_string(4, node.kind.substr(node.domain.empty() ? 0 : node.domain.size() + 1));
    for (const auto& [name, value] : node.attributes) attribute({message, 5}, name, value);
    message.add_string(7, node.domain);
  }

  void attribute(Message message, const std::string& name, const Attribute& attribute) {
    enum Kind { kFloat = 1, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };
    const bool list = attribute.is_list;
    message.add_string(1, name);
    if (const auto* floats = std::get_if<std::vector<float>>(&attribute.value)) {
      for (const float value : *floats) message.add_float(list ? 7 : 2, value);
      message.add_int64(20, list ? kFloats : kFloat);
    } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value)) {
      for (const int64_t value : *integers) message.add_int64(list ? 8 : 3, value);
      message.add_int64(20, list ? kInts : kInt);
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute.value)) {
      for (const std::string& value : *texts) message.add_string(list ? 9 : 4, value);
      message.add_int64(20, list ? kStrings : kString);
    } else if (const auto* stored = std::get_if<Tensor>(&attribute.value)) {
      tensor({message, 5}, "", *stored, "attribute:" + std::to_string(external.size()));
      message.add_int64(20, kTensor);
    } else {
      graph({message, 6}, *std::get<std::shared_ptr<const Graph>>(attribute.value));
      message.add_int64(20, kGraph);
    }
  }

  /// protozero drops a nested message that stays empty, but an empty shape (a scalar) and an empty dimension
  /// (a free size) have meanings. So these two are written as strings.
  static void port(Message message, const TensorInfo& info) {
    message.add_string(1, info.name);
    Message type(message, 2), tensor_type(type, 1);
    tensor_type.add_int64(1, type_code(info.dtype));
    if (!info.shape) return;
    std::string shape;
    for (size_t axis = 0; axis < info.shape->size(); ++axis) {
      std::string dimension;
      if ((*info.shape)[axis] >= 0) {
        Message(dimension).add_int64(1, (*info.shape)[axis]);
      } else if (axis < info.size_names.size() && !info.size_names[axis].empty()) {
        Message(dimension).add_string(2, info.size_names[axis]);
      }
      Message(shape).add_message(1, dimension);
    }
    tensor_type.add_message(2, shape);
  }

  bool is_external_;
  size_t inline_bytes_ = 0;
};

/// The fields of a message other than those with these keys, byte for byte.
std::string without_fields(protozero::pbf_reader message, const std::set<uint32_t>& keys) {
  std::string kept;
  for (const char* start = message.data().data(); message.next(); start = message.data().data()) {
    const bool keep = !keys.contains(message.tag_and_type());
    message.skip();
    if (keep) kept.append(start, message.data().data());
  }
  return kept;
}

}  // namespace

Serialized serialize(const File& file, bool external) {
  constexpr int kIrVersion = 11;
  Writer writer(external);
  std::string bytes;
  Message model(bytes);
  model.add_int64(1, kIrVersion);
  model.add_string(2, file.producer);
  writer.graph({model, 7}, file.graph);
  for (const auto& [domain, version] : file.opsets) {
    Message opset(model, 8);
    opset.add_string(1, domain);
    opset.add_int64(2, version);
  }
  for (const std::string& name : file.parameters)
    write_entry({model, 14}, std::string(kParameterKey) + name, "");
  return {std::move(bytes), std::move(writer.external)};
}

Serialized replace_initializers(const File& file, const std::map<std::string, Tensor>& replacements) {
  const std::string_view text = as_text(file.bytes.bytes);
  const protozero::pbf_reader model(text.data(), text.size());
  std::string graph;
  for (protozero::pbf_reader fields = model; fields.next(7, protozero::pbf_wire_type::length_delimited);)
    graph = without_fields(fields.get_message(), {bytes_field(5), bytes_field(15)});

  std::map<std::string, Tensor> tensors = replacements;
  tensors.insert(file.graph.initializers.begin(), file.graph.initializers.end());
  Writer writer(true);
  Message appended(graph);
  writer.initializers(appended, tensors);
  // Attributes and subgraphs may still refer to the old external data.
  writer.external.insert(file.external.begin(), file.external.end());

  std::string bytes = without_fields(model, {bytes_field(7)});
  Message(bytes).add_message(7, graph);
  return {std::move(bytes), std::move(writer.external)};
}

}  // namespace gingham::frontend::onnx
