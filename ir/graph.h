#pragma once

#include <gingham/tensor.h>

#include <variant>

#include "ir/expr.h"
#include "ir/reducer.h"

namespace gingham::ir {

struct TensorType {
  DType dtype = DType::Float32;
  Dims shape;

  bool operator==(const TensorType&) const = default;
};

/// One result of a node: an immutable tensor. Values that are computed alike from the same operands are
/// equal.
class Value {
 public:
  /// No tensor; false as a bool.
  Value() = default;
  explicit Value(std::shared_ptr<const Node> node, int result = 0)
      : node_(std::move(node)), result_(result) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  const std::shared_ptr<const Node>& shared_node() const { return node_; }
  int result() const { return result_; }
  Hash hash() const;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end. Throws an Error for an axis that the tensor lacks.
  const Expr& dim(int axis) const;

  /// An element. A position outside the tensor reads as zero and touches no memory, so zero padding needs no
  /// select. Integer indices are cast to Index.
  Expr at(Dims index) const;
  template <typename... Indices>
  Expr operator()(const Indices&... index) const {
    return at({Expr(index)...});
  }

  /// The node's operation if it is a T, else null.
  template <typename T>
  const T* as() const;

  friend bool operator==(const Value& a, const Value& b) { return a.hash() == b.hash(); }

 private:
  std::shared_ptr<const Node> node_;
  int result_ = 0;
};

using Values = std::vector<Value>;

/// A function from Input nodes to outputs.
struct Graph {
  Values inputs;
  Values outputs;
};

struct Input {
  enum class Role {
    Data,
    /// A weight that may change between runs. The compiler packs it as it does a constant, but must not look
    /// at its elements.
    Parameter,
    /// The only reader is a Scatter that is an output, and the runtime gives that output this input's memory.
    /// So the Scatter need not copy what it leaves unchanged.
    Donated,
  };

  std::string name;
  Role role = Role::Data;
};

struct Constant {
  Tensor tensor;
};

/// An index from the model's data that must lie in [least, size) at each point of its node. Kernels ignore
/// it; see index_checks.h for how it becomes an error.
struct IndexCheck {
  Expr index, least, size;

  Expr passes() const { return (index >= least) & (index < size); }
};
using IndexChecks = std::vector<IndexCheck>;

/// result[axes] = body, reduced over `reduced` if there is a reducer. The axes' identities are their places
/// in `axes` followed by `reduced`.
struct Compute {
  Axes axes;
  Axes reduced;
  std::optional<Reducer> reducer;
  Expr body;
  IndexChecks checks;
};

/// A copy of operand 0 in which, for each point of `axes` in row-major order, `update` replaces the element
/// at `index` or is merged into it. An index outside the tensor is skipped.
struct Scatter {
  Axes axes;
  Dims index;
  Expr update;
  std::optional<Reducer> reducer;
  IndexChecks checks;
};

/// The running reduction of operand 0 along an axis, each element included.
struct Scan {
  int axis = 0;
  Reducer reducer = Reducer::Sum;
};

/// The Int32 positions that sort operand 0 along an axis. Stable; NaN is the largest.
struct Sort {
  int axis = 0;
  bool descending = false;
};

/// Runs `body` `trips` times. Its inputs are the node's operands, of which the first `carried` are replaced
/// by its first outputs after each trip. The node's results are those values at the end, then each further
/// output stacked along a new first axis.
struct Loop {
  Axis step;
  Graph body;
  int carried = 0;
  /// The loop ends early once carried value 0, a Bool scalar, is false. Slices of trips not run are zero.
  bool conditional = false;
};

/// Runs one of two graphs on operands 1 and up, as the Bool scalar operand 0 says.
struct If {
  Graph yes, no;
};

using HostFunction = std::function<std::vector<Tensor>(std::span<const Tensor>)>;

/// A function that runs on the CPU.
struct Host {
  std::string name;
  HostFunction function;

  /// Calls the function, and throws an Error unless its results have the expected types.
  std::vector<Tensor> call(std::span<const Tensor> operands, const std::vector<TensorType>& expected) const;
};

struct Node {
  using Operation = std::variant<Input, Constant, Compute, Scatter, Scan, Sort, Loop, If, Host>;

  Operation operation;
  /// Every value that the operation reads.
  Values operands;
  std::vector<TensorType> types;
  /// The steps of enclosing loops that the operation itself uses.
  std::vector<Expr> steps;
  Hash hash;
  /// The layer that the node came from; see label().
  mutable std::string origin;

  ~Node();
};

inline const TensorType& Value::type() const { return node_->types[result_]; }

template <typename T>
const T* Value::as() const {
  return std::get_if<T>(&node_->operation);
}

/// Makes a node. The operands of a Compute, and those of a Scatter after the first, are found from its
/// expressions.
Values make_node(Node::Operation operation, Values operands, std::vector<TensorType> types);

/// All results of a node.
Values results(const std::shared_ptr<const Node>& node);

/// The tensor that a Load reads.
inline Value loaded(const Expr& load) { return Value(load->source, static_cast<int>(load->value.integer)); }

/// Whether a Load's position lies inside its tensor.
inline Expr in_bounds(const Expr& load) { return inside(load.args(), loaded(load).shape()); }

/// The nodes that `values` depend on, operands first. Bodies of loops and branches are not entered.
std::vector<std::shared_ptr<const Node>> topological_order(const Values& values);

inline bool is_input(const Value& value, Input::Role role) {
  return value.as<Input>() && value.as<Input>()->role == role;
}
bool depends_on_parameters(const Value& value);

/// Gives `origin` to each node behind `values` that has none yet. Importers call it after each layer.
void label(const Values& values, const std::string& origin);

std::string to_string(const TensorType& type);
std::string to_string(const Graph& graph);

/// Throws an InternalError if the graph is malformed.
void verify(const Graph& graph);

}  // namespace gingham::ir

template <>
struct std::hash<gingham::ir::Value> {
  size_t operator()(const gingham::ir::Value& value) const { return value.hash().low; }
};
