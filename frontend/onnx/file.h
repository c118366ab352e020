#pragma once

#include <gingham/signature.h>

#include <functional>
#include <map>
#include <set>
#include <variant>

#include "support/os/files.h"

// What an ONNX file holds, as plain records.

namespace gingham::frontend::onnx {

struct Graph;

struct Attribute {
  /// Inside a function: stands for the caller's attribute of this name.
  struct Reference {
    std::string name;
  };

  /// A single number or text is a list of one. Kinds that no operator reads are left empty.
  std::variant<std::monostate, std::vector<int64_t>, std::vector<float>, std::vector<std::string>, Tensor,
               std::shared_ptr<const Graph>, Reference>
      value;
  bool is_list = false;
};
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  /// The default domain is empty, and `kind` has any other before the operator: "com.microsoft.Attention".
  std::string domain, kind;
  /// Distinguishes functions that have the same name.
  std::string overload;
  /// An empty name means omitted.
  std::vector<std::string> inputs, outputs;
  Attributes attributes;

  /// The graphs among the attributes.
  std::vector<const Graph*> bodies() const;
};

struct Port {
  TensorInfo info;
  /// False for a sequence, an optional or a map.
  bool is_tensor = true;
};

struct Graph {
  std::string name;
  /// The inputs leave out those that have an initializer.
  std::vector<Port> inputs, outputs;
  std::map<std::string, Tensor> initializers;
  /// Those that the outputs and the states need, each after the ones that it reads.
  std::vector<Node> nodes;
  /// The names that it reads from enclosing graphs.
  std::set<std::string> captures;
  std::string description;
};

/// Versions by domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  Graph body;
  Attributes defaults;
  Opsets opsets;
};

/// A metadata key of this prefix and an initializer's name declares that initializer a parameter.
constexpr std::string_view kParameterKey = "gingham.parameter:";

/// Gingham's own operators. A WriteState runs even if no output needs it.
constexpr std::string_view kOwnDomain = "gingham", kReadState = "gingham.ReadState",
                           kWriteState = "gingham.WriteState";

struct File {
  std::string producer, producer_version, domain, description;
  int64_t version = 0;
  std::map<std::string, std::string> properties;
  Opsets opsets;
  Graph graph;
  /// The initializers that every session may change.
  std::set<std::string> parameters;
  /// By kind and overload.
  std::map<std::pair<std::string, std::string>, Function> functions;
  /// The names of element types that the file has and Gingham lacks. Tensors of them are left empty.
  std::set<std::string> unsupported_types;
  /// What it was read from: the model, and its external data by location.
  SharedBytes bytes;
  std::map<std::string, SharedBytes> external;
};

/// Gives the whole of the file that a tensor names as its location.
using ExternalData = std::function<SharedBytes(const std::string& location)>;

File read_file(const SharedBytes& bytes, const ExternalData& external);

/// Drops the nodes that are not needed, sorts the rest topologically, and fills in `captures`.
void order_nodes(Graph& graph);

}  // namespace gingham::frontend::onnx
