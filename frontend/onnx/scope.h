#pragma once

#include <gingham/host_operator.h>

#include <unordered_map>

#include "frontend/onnx/file.h"
#include "ir/trace.h"

namespace gingham::frontend::onnx {

/// What a name in a graph stands for: a tensor, a sequence of them, or nothing.
struct Item {
  Item() = default;
  Item(ir::Value value) : tensor(std::move(value)) {}
  static Item of_sequence(ir::Values values);

  explicit operator bool() const { return tensor || sequence; }

  ir::Value tensor;
  std::optional<ir::Values> sequence;
};
using Items = std::vector<Item>;

/// Throws unless each is a tensor.
ir::Values tensors_of(const Items& items);

/// The state that all scopes of one lowering share.
struct Context {
  const File& file;
  const HostOperators& custom;
  ir::Trace& trace;
  /// The nodes lowered so far.
  mutable int64_t nodes = 0;
};

/// Throws an Error if functions and subgraphs may not be nested this deep.
void check_depth(int depth);

/// One pass through a graph: the model's, a function's or a subgraph's. It lowers the nodes in order.
class Scope {
 public:
  explicit Scope(const Context& context) : context_(context), opsets_(&context.file.opsets) {}

  /// A scope for a subgraph of `node`, which sees the names of this one.
  Scope nested(const Node& node) const;

  Items run(const Graph& graph, const Items& inputs);

  /// Shadows a name of an enclosing scope.
  void bind(const std::string& name, Item item) { items_[name] = std::move(item); }
  Item find(const std::string& name) const;
  /// The node's attributes, with those of the function's caller in place of references.
  Attributes attributes_of(const Node& node) const;
  int64_t opset(const std::string& domain) const;
  const Context& context() const { return context_; }
  /// Whether this is the model's graph, rather than a function or a subgraph.
  bool is_main() const { return depth_ == 0; }

  /// With the `steps` of the enclosing loops, it identifies this pass, so that random operators draw
  /// different numbers in each.
  Hash place;
  std::vector<ir::Expr> steps;

 private:
  Items lower(const Node& node) const;
  Items call_function(const Node& node, const Function& function) const;

  const Context& context_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  const Graph* graph_ = nullptr;
  /// Inside a function, the attributes that it was called with.
  const Attributes* arguments_ = nullptr;
  int depth_ = 0;
  /// The values by name. An initializer is added when it is first read.
  mutable std::unordered_map<std::string, Item> items_;
};

}  // namespace gingham::frontend::onnx
