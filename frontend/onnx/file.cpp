#include "frontend/onnx/file.h"

#include "frontend/onnx/tensors.h"
#include "support/fail.h"
#include "support/limits.h"
#include "support/text.h"

// The field numbers are those of onnx.proto.

namespace gingham::frontend::onnx {
namespace {

using Message = protozero::pbf_reader;

constexpr int kDeepestNesting = 64;

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(const std::string& domain, const std::string& name) {
  return domain.empty() ? name : domain + "." + name;
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_field(1): domain = plain_domain(message.get_string()); break;
      case number_field(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  opsets[domain] = version;
}

void read_metadata(Message entry, File& file) {
  std::string key, value;
  while (entry.next()) {
    switch (entry.tag_and_type()) {
      case bytes_field(1): key = entry.get_string(); break;
      case bytes_field(2): value = entry.get_string(); break;
      default: entry.skip();
    }
  }
  if (key.starts_with(kParameterKey)) file.parameters.insert(key.substr(kParameterKey.size()));
  file.properties[key] = value;
}

void read_shape(Message message, TensorInfo& info) {
  info.shape.emplace();
  info.size_names.clear();
  while (message.next(1, protozero::pbf_wire_type::length_delimited)) {
    int64_t& size = info.shape->emplace_back(-1);
    std::string& name = info.size_names.emplace_back();
    for (Message axis = message.get_message(); axis.next();) {
      switch (axis.tag_and_type()) {
        case number_field(1): size = std::max<int64_t>(axis.get_int64(), -1); break;
        case bytes_field(2): name = axis.get_string(); break;
        default: axis.skip();
      }
    }
  }
}

class Parser {
 public:
  explicit Parser(TensorReader tensors) : tensors_(std::move(tensors)) {}

  File file(Message message) {
    File file;
    bool has_graph = false;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(2): file.producer = message.get_string(); break;
        case bytes_field(3): file.producer_version = message.get_string(); break;
        case bytes_field(4): file.domain = message.get_string(); break;
        case number_field(5): file.version = message.get_int64(); break;
        case bytes_field(6): file.description = message.get_string(); break;
        case bytes_field(7):
          file.graph = graph(message.get_message(), 0);
          has_graph = true;
          break;
        case bytes_field(8): read_opset(message.get_message(), file.opsets); break;
        case bytes_field(14): read_metadata(message.get_message(), file); break;
        case bytes_field(25): function(message.get_message(), file); break;
        default: message.skip();
      }
    }
    if (!has_graph) fail("there is no graph in this file; it is not an ONNX model, or it is cut short");
    file.unsupported_types = tensors_.unsupported_types();
    file.external = tensors_.external_files();
    return file;
  }

 private:
  Graph graph(Message message, int depth) {
    if (depth > kDeepestNesting) fail("graphs are nested more than {} deep", kDeepestNesting);
    Graph graph;
    const auto initialize = [&](TensorReader::Named named) { graph.initializers[named.name] = named.tensor; };
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): graph.nodes.push_back(node(message.get_message(), depth)); break;
        case bytes_field(2): graph.name = message.get_string(); break;
        case bytes_field(5): initialize(tensors_.dense(message.get_message())); break;
        case bytes_field(15): initialize(tensors_.sparse(message.get_message())); break;
        case bytes_field(10): graph.description = message.get_string(); break;
        case bytes_field(11): graph.inputs.push_back(port(message.get_message())); break;
        case bytes_field(12): graph.outputs.push_back(port(message.get_message())); break;
        default: message.skip();
      }
    }
    std::erase_if(graph.inputs,
                  [&](const Port& input) { return graph.initializers.contains(input.info.name); });
    order_nodes(graph);
    return graph;
  }

  void function(Message message, File& file) {
    Function function;
    std::string name, domain, overload;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): name = message.get_string(); break;
        case bytes_field(4): function.body.inputs.push_back({{message.get_string()}}); break;
        case bytes_field(5): function.body.outputs.push_back({{message.get_string()}}); break;
        case bytes_field(7): function.body.nodes.push_back(node(message.get_message(), 0)); break;
        case bytes_field(9): read_opset(message.get_message(), function.opsets); break;
        case bytes_field(10): domain = plain_domain(message.get_string()); break;
        case bytes_field(11): attribute(message.get_message(), 0, function.defaults); break;
        case bytes_field(13): overload = message.get_string(); break;
        default: message.skip();
      }
    }
    order_nodes(function.body);
    file.functions[{qualified(domain, name), overload}] = std::move(function);
  }

  Node node(Message message, int depth) {
    check_node_count(++nodes_);
    Node node;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): node.inputs.push_back(message.get_string()); break;
        case bytes_field(2): node.outputs.push_back(message.get_string()); break;
        case bytes_field(3): node.name = message.get_string(); break;
        case bytes_field(4): node.kind = message.get_string(); break;
        case bytes_field(5): attribute(message.get_message(), depth, node.attributes); break;
        case bytes_field(7): node.domain = plain_domain(message.get_string()); break;
        case bytes_field(8): node.overload = message.get_string(); break;
        default: message.skip();
      }
    }
    node.kind = qualified(node.domain, node.kind);
    for (const std::string& output : node.outputs) {
      if (node.name.empty()) node.name = output;
    }
    return node;
  }

  void attribute(Message message, int depth, Attributes& attributes) {
    enum Kind { kFloat = 1, kInt, kString, kFloats = 6, kInts, kStrings };
    Attribute attribute;
    std::string name, reference;
    std::vector<int64_t> integers;
    std::vector<float> floats;
    std::vector<std::string> texts;
    int64_t kind = 0;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): name = message.get_string(); break;
        case float_field(2):
        case float_field(7): floats.push_back(message.get_float()); break;
        case bytes_field(7):
          for (float value : message.get_packed_float()) floats.push_back(value);
          break;
        case number_field(3):
        case number_field(8):
        case bytes_field(8): read_integers(message, integers); break;
        case bytes_field(4):
        case bytes_field(9): texts.push_back(message.get_string()); break;
        case bytes_field(5): attribute.value = tensors_.dense(message.get_message()).tensor; break;
        case bytes_field(22): attribute.value = tensors_.sparse(message.get_message()).tensor; break;
        case bytes_field(6):
          attribute.value = std::make_shared<Graph>(graph(message.get_message(), depth + 1));
          break;
        case number_field(20): kind = message.get_int64(); break;
        case bytes_field(21): reference = message.get_string(); break;
        default: message.skip();
      }
    }
    // Writers that follow proto3 leave out a zero or an empty text, and early ones leave out the kind.
    if (kind == kFloat) floats.resize(1);
    if (kind == kInt) integers.resize(1);
    if (kind == kString) texts.resize(1);
    if (kind == kFloats || !floats.empty()) attribute.value = floats;
    if (kind == kInts || !integers.empty()) attribute.value = integers;
    if (kind == kStrings || !texts.empty()) attribute.value = texts;
    if (!reference.empty()) attribute.value = Attribute::Reference{reference};
    attribute.is_list = kind >= kFloats;
    attributes[name] = std::move(attribute);
  }

  Port port(Message message) {
    Port port;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes_field(1): port.info.name = message.get_string(); break;
        case bytes_field(2):
          for (Message type = message.get_message(); type.next();) {
            if (type.tag_and_type() == bytes_field(1)) {
              tensor_type(type.get_message(), port.info);
            } else {
              constexpr uint32_t kDenotation = 6;
              port.is_tensor = port.is_tensor && type.tag() == kDenotation;
              type.skip();
            }
          }
          break;
        default: message.skip();
      }
    }
    return port;
  }

  void tensor_type(Message message, TensorInfo& info) {
    while (message.next()) {
      switch (message.tag_and_type()) {
        case number_field(1):
          if (const int64_t code = message.get_int64())
            info.dtype = tensors_.element_type(code).value_or(info.dtype);
          break;
        case bytes_field(2): read_shape(message.get_message(), info); break;
        default: message.skip();
      }
    }
  }

  TensorReader tensors_;
  int64_t nodes_ = 0;
};

}  // namespace

std::vector<const Graph*> Node::bodies() const {
  std::vector<const Graph*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value))
      graphs.push_back(graph->get());
  }
  return graphs;
}

File read_file(const SharedBytes& bytes, const ExternalData& external) {
  const std::string_view text = as_text(bytes.bytes);
  try {
    File file = Parser(TensorReader(bytes, external)).file(Message(text.data(), text.size()));
    file.bytes = bytes;
    return file;
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the ONNX file ends in the middle of a record; it may be an unfinished download");
  } catch (const protozero::exception& error) {
    fail("the file is damaged, or is not an ONNX model ({})", error.what());
  }
}

}  // namespace gingham::frontend::onnx
