#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "ir/elements.h"
#include "ir/index/algebra.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/limits.h"

namespace gingham::ir {
namespace {

/// Derives what a node's operation implies: its hash, the tensors that it loads, and the loop steps that it
/// uses.
class Describer {
 public:
  explicit Describer(Node& node) : node_(node) {}

  void operator()(const Input&) { add_identity(); }
  void operator()(const Host&) { add_identity(); }
  void operator()(const Constant& constant) { add(hash_bytes(constant.tensor.bytes())); }
  void operator()(const Scan& scan) { add(Hash{uint64_t(scan.axis), uint64_t(scan.reducer)}); }
  void operator()(const Sort& sort) { add(Hash{uint64_t(sort.axis), sort.descending}); }

  void operator()(const Compute& compute) {
    node_.operands.clear();
    add(compute.reduced, compute.reducer);
    add(compute.body);
    add(compute.checks);
  }

  void operator()(const Scatter& scatter) {
    node_.operands.resize(1);
    add(scatter.axes, scatter.reducer);
    for (const Expr& index : scatter.index) add(index);
    add(scatter.update);
    add(scatter.checks);
  }

  void operator()(const Loop& loop) {
    add(mix(loop.step.hash(), Hash{uint64_t(loop.carried), loop.conditional}));
    add(loop.body);
    std::erase(node_.steps, static_cast<const Expr&>(loop.step));
  }

  void operator()(const If& branch) {
    add(branch.yes);
    add(branch.no);
  }

  void add(Hash hash) { node_.hash = mix(node_.hash, hash); }

 private:
  void add_identity() { add(Axis(1).hash()); }

  void add(const Axes& axes, std::optional<Reducer> reducer) {
    add(Hash{reducer.has_value(), uint64_t(reducer.value_or(Reducer::Sum))});
    for (const Axis& axis : axes) add(axis.hash());
  }

  void add(const Expr& expr) {
    add(expr.hash());
    visit(expr, [&](const Expr& part) {
      if (part.op() == Op::Load) append_unique(node_.operands, loaded(part));
      if (part.op() == Op::Variable && part->value.integer >= Axis::kFirstFresh)
        append_unique(node_.steps, part);
      return true;
    });
  }

  void add(const IndexChecks& checks) {
    for (const IndexCheck& check : checks) {
      for (const Expr& part : {check.index, check.least, check.size}) add(part);
    }
  }

  void add(const Graph& graph) {
    for (const Value& input : graph.inputs) add(input.hash());
    for (const Value& output : graph.outputs) add(output.hash());
    for (const auto& inner : topological_order(graph.outputs)) {
      for (const Expr& step : inner->steps) append_unique(node_.steps, step);
    }
  }

  Node& node_;
};

std::optional<Expr> constant_element(const Value& value, const Dims& index) {
  const Constant* constant = value.as<Constant>();
  if (!constant) return {};
  const Tensor& tensor = constant->tensor;
  const auto position = tensor.size() == 1 ? 0 : flatten_index(index, value.shape()).as_integer();
  if (!position || *position < 0 || *position >= tensor.size()) return {};
  const Expr element = Expr::literal(tensor.dtype(), element_of(tensor, *position));
  return select(inside(index, value.shape()), element, Expr::integer(tensor.dtype(), 0));
}

}  // namespace

Node::~Node() {
  // A long chain of nodes would overflow the stack if each destroyed the next.
  std::vector<std::shared_ptr<const Node>> orphans;
  const auto release = [&](Node& node) {
    for (const Value& operand : node.operands) orphans.push_back(operand.shared_node());
    node.operands.clear();
    node.operation = Input{};
  };
  release(*this);
  while (!orphans.empty()) {
    const std::shared_ptr<const Node> node = take_last(orphans);
    if (node.use_count() == 1) release(const_cast<Node&>(*node));
  }
}

std::vector<Tensor> Host::call(std::span<const Tensor> operands,
                               const std::vector<TensorType>& expected) const {
  std::vector<Tensor> tensors = function(operands);
  if (tensors.size() != expected.size()) {
    fail("the host function '{}' gave {} results instead of {}", name, tensors.size(), expected.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType type{tensors[i].dtype(), to_dims(tensors[i].shape())};
    if (type != expected[i]) {
      fail("the host function '{}' gave {} instead of {}", name, to_string(type), to_string(expected[i]));
    }
  }
  return tensors;
}

Hash Value::hash() const { return node_ ? Hash{node_->hash.low + result_, node_->hash.high} : Hash{}; }

const Expr& Value::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) fail("a tensor of shape {} has no axis {}", to_string(shape()), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

Expr Value::at(Dims index) const {
  if (index.size() != shape().size()) {
    fail("a tensor of shape {} takes {} indices, not {}", to_string(shape()), rank(), index.size());
  }
  for (size_t i = 0; i < index.size(); ++i) {
    index[i] = cast(DType::Index, index[i]);
    const Range range = index[i]->range;
    if (range.high < 0 || range.low >= shape()[i]->range.high || shape()[i].is(0))
      return Expr::integer(dtype(), 0);
    if (range.low == range.high) index[i] = range.low;
  }
  if (auto element = constant_element(*this, index)) return *element;
  return seal(
      {.op = Op::Load, .type = dtype(), .args = std::move(index), .value = {result_}, .source = node_});
}

Values make_node(Node::Operation operation, Values operands, std::vector<TensorType> types) {
  const auto node = std::make_shared<Node>();
  node->operation = std::move(operation);
  node->operands = std::move(operands);
  node->types = std::move(types);
  node->hash.low = node->operation.index();
  Describer describer(*node);
  std::visit(describer, node->operation);
  for (const Value& operand : node->operands) describer.add(operand.hash());
  for (const TensorType& type : node->types) {
    describer.add(Hash{uint64_t(type.dtype), type.shape.size()});
    Shape least;
    for (const Expr& size : type.shape) {
      if (size->range.high < 0) fail("a tensor cannot have the shape {}", to_string(type.shape));
      describer.add(size.hash());
      least.push_back(std::max<int64_t>(size->range.low, 0));
    }
    check_shape(least);
  }
  return results(node);
}

Values results(const std::shared_ptr<const Node>& node) {
  Values values;
  for (size_t i = 0; i < node->types.size(); ++i) values.emplace_back(node, static_cast<int>(i));
  return values;
}

std::vector<std::shared_ptr<const Node>> topological_order(const Values& values) {
  std::vector<std::shared_ptr<const Node>> order;
  std::unordered_set<Hash> seen;
  std::vector<std::pair<const Value*, size_t>> path;
  const auto enter = [&](const Value& value) {
    if (seen.insert(value.node().hash).second) path.emplace_back(&value, 0);
  };
  for (const Value& root : values) {
    enter(root);
    while (!path.empty()) {
      const Value& value = *path.back().first;
      const size_t next = path.back().second++;
      if (next < value.node().operands.size()) {
        enter(value.node().operands[next]);
      } else {
        order.push_back(value.shared_node());
        path.pop_back();
      }
    }
  }
  return order;
}

bool depends_on_parameters(const Value& value) {
  return std::ranges::any_of(topological_order({value}),
                             [](const auto& node) { return is_input(Value(node), Input::Role::Parameter); });
}

void label(const Values& values, const std::string& origin) {
  if (origin.empty()) return;
  Values pending = values;
  while (!pending.empty()) {
    const Value value = take_last(pending);
    if (!value || !value.node().origin.empty()) continue;
    value.node().origin = origin;
    append(pending, value.node().operands);
    if (const Loop* loop = value.as<Loop>()) label(loop->body.outputs, origin);
  }
}

}  // namespace gingham::ir
