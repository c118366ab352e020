#include <fmt/ranges.h>
#include <gingham/graph_builder.h>

#include <algorithm>
#include <deque>

#include "frontend/onnx/infer.h"
#include "frontend/onnx/load.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/types.h"
#include "support/error_context.h"
#include "support/limits.h"

// The builder records an ONNX graph, and build() hands it to the ONNX importer.

namespace gingham {
namespace {

namespace onnx = frontend::onnx;
using onnx::AbstractValue;
using onnx::AbstractValues;

/// Starts the names that the builder gives to values, and no name of the user's.
constexpr char kGenerated = '%';

AbstractValue abstract_of(const Tensor& tensor) { return {{tensor.dtype(), ir::to_dims(tensor.shape())}}; }

/// "float32[batch, 3, ?]".
std::string type_text(const TensorInfo& info) {
  std::vector<std::string> sizes = info.size_names;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t size = (*info.shape)[axis];
    if (sizes[axis].empty()) sizes[axis] = size < 0 ? "?" : std::to_string(size);
  }
  return fmt::format("{}[{}]", name(info.dtype), fmt::join(sizes, ", "));
}

/// For any attribute but a Body.
onnx::Attribute to_onnx_attribute(const GraphBuilder::Attribute& attribute) {
  const auto convert = []<typename T>(const T& value) -> onnx::Attribute {
    if constexpr (std::is_same_v<T, DType>) {
      return {std::vector{onnx::type_code(value)}};
    } else if constexpr (std::is_same_v<T, GraphBuilder::Body>) {
      bug("a body is built, not converted");
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return {std::vector<T>{value}};
    } else {
      return {value, !std::is_same_v<T, Tensor>};
    }
  };
  return std::visit(convert, attribute.value);
}

/// The inputs that ONNX gives the body of a Loop or a Scan in its first trip.
AbstractValues body_inputs(const onnx::Node& node, const std::map<std::string, AbstractValue>& operands) {
  if (node.kind == "If") return {};
  const bool is_loop = node.kind == "Loop";
  AbstractValues inputs;
  if (is_loop) inputs = {{{DType::Int64, {}}}, {{DType::Bool, {}}}};
  for (size_t i = inputs.size(); i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) fail("input {} is missing", i);
    inputs.push_back({operands.at(node.inputs[i]).type});
  }
  if (is_loop) return inputs;
  const auto integers = [&](const char* key) {
    const auto found = node.attributes.find(key);
    const auto* list = found == node.attributes.end() ? nullptr : std::get_if<Shape>(&found->second.value);
    return list ? *list : Shape{};
  };
  const Shape count = integers("num_scan_inputs");
  if (count.size() != 1 || count[0] < 1 || count[0] > std::ssize(inputs))
    fail("the attribute 'num_scan_inputs' must be a number from 1 to {}", inputs.size());
  Shape axes = integers("scan_input_axes");
  axes.resize(count[0]);
  for (size_t i = 0; i < axes.size(); ++i) {
    ir::Dims& shape = inputs[inputs.size() - axes.size() + i].type.shape;
    shape.erase(shape.begin() + frontend::ops::normalize_axis(axes[i], static_cast<int>(shape.size())));
  }
  return inputs;
}

}  // namespace

struct GraphBuilder::State {
  struct Entry {
    Value value;
    AbstractValue abstract;
    bool is_state = false;
  };
  /// A graph that is being built, and the values that end with it.
  struct Frame {
    onnx::Graph graph;
    std::vector<std::string> values;
  };

  std::string new_name() { return kGenerated + std::to_string(names++); }

  void require_free(const std::string& name) const {
    if (name.empty() || name[0] == kGenerated)
      fail("the name '{}' is empty or starts with '{}'", name, kGenerated);
    if (entries.contains(name)) fail("the name '{}' is taken by an input, a weight or a state", name);
  }

  Value define(const std::string& name, const AbstractValue& abstract, Frame& frame) {
    TensorInfo info = inference.describe(abstract);
    info.name = name;
    Value value;
    value.info_ = std::make_shared<const TensorInfo>(std::move(info));
    entries[name] = {value, abstract};
    frame.values.push_back(name);
    return value;
  }

  const Entry& entry(const Value& value) const {
    const auto found = entries.find(value.info().name);
    if (found == entries.end() || found->second.value.info_ != value.info_)
      fail("a value belongs to another builder, or to a body that has returned");
    return found->second;
  }

  ir::Expr size_of(const Size& size) {
    if (size.value < -1 || std::max(size.value, size.example) > ir::Symbols::kLargest || size.example < 0)
      fail("a size cannot be {}", size.example != 0 ? size.example : size.value);
    if (size.value >= 0) return size.value;
    return inference.free_size(size.name,
                               size.example > 0 ? size.example : onnx::TypeInference::kDefaultExample);
  }

  /// ONNX wants the names of nodes to be unique, so each ends in a number.
  onnx::Node make_node(std::string_view kind) {
    const size_t dot = kind.rfind('.');
    const bool has_domain = dot != std::string_view::npos;
    return {.name = fmt::format("{}{}{}_{}", label, label.empty() ? "" : "/",
                                kind.substr(has_domain ? dot + 1 : 0), nodes++),
            .domain = std::string(kind.substr(0, has_domain ? dot : 0)),
            .kind = std::string(kind)};
  }

  /// Makes `value` an output of `graph`. The copy lets it be an input, an outer value or another output too.
  void add_output(onnx::Graph& graph, const std::string& name, const Value& value) const {
    TensorInfo info = entry(value).value.info();
    graph.nodes.push_back({.kind = "Identity", .inputs = {info.name}, .outputs = {name}});
    info.name = name;
    graph.outputs.push_back({info});
  }

  Value add_weight(const std::string& name, const Tensor& tensor, bool is_parameter) {
    require_free(name);
    AbstractValue abstract = abstract_of(tensor);
    if (is_parameter) {
      parameters.insert(name);
    } else {
      abstract.constant = tensor;
    }
    frames.front().graph.initializers[name] = tensor;
    return define(name, abstract, frames.front());
  }

  /// Calls `body` to build a subgraph. Its outputs go to `results`.
  onnx::Graph build_body(const std::string& name, const Body& body, const AbstractValues& inputs,
                         AbstractValues& results) {
    if (!body) fail("the body '{}' is an empty function", name);
    onnx::check_depth(static_cast<int>(frames.size()));
    Frame& frame = frames.emplace_back(Frame{{.name = name}});
    const auto leave = [this](Frame* left) {
      for (const std::string& value : left->values) entries.erase(value);
      frames.pop_back();
    };
    const std::unique_ptr<Frame, decltype(leave)> guard(&frame, leave);
    Values arguments;
    for (const AbstractValue& input : inputs) {
      // A carried value may change its sizes from trip to trip.
      const TensorInfo& info = arguments.emplace_back(define(new_name(), input, frame)).info();
      frame.graph.inputs.push_back({{info.name, info.dtype, Shape(info.shape->size(), -1)}});
    }
    for (const Value& output : body(arguments)) {
      add_output(frame.graph, new_name(), output);
      results.push_back(entry(output).abstract);
    }
    order_nodes(frame.graph);
    return std::move(frame.graph);
  }

  /// Fills in `node`, and returns what is known of its outputs.
  AbstractValues complete(onnx::Node& node, const Values& inputs, const Attributes& attributes, int count) {
    if (node.domain == onnx::kOwnDomain) fail("use state() and assign() for the operators of this domain");
    if (!onnx::operators().contains(node.kind)) fail("there is no such operator, or it is not supported");
    if (count < 0) fail("it cannot have {} outputs", count);
    check_node_count(count);
    std::map<std::string, AbstractValue> operands;
    for (const Value& input : inputs) {
      node.inputs.push_back(input ? input.info().name : "");
      if (input) operands[input.info().name] = entry(input).abstract;
    }
    for (const auto& [key, attribute] : attributes) {
      if (!std::holds_alternative<Body>(attribute.value)) node.attributes[key] = to_onnx_attribute(attribute);
    }
    std::vector<AbstractValues> bodies;
    for (const auto& [key, attribute] : attributes) {
      const Body* body = std::get_if<Body>(&attribute.value);
      if (!body) continue;
      if (node.kind != "If" && node.kind != "Loop" && node.kind != "Scan")
        fail("only If, Loop and Scan take a body");
      const auto graph = std::make_shared<const onnx::Graph>(
          build_body(key, *body, body_inputs(node, operands), bodies.emplace_back()));
      for (const std::string& captured : graph->captures) operands[captured] = entries.at(captured).abstract;
      node.attributes[key] = {graph};
    }
    if (const auto parts = attributes.find("num_outputs");
        node.kind == "Split" && parts != attributes.end()) {
      const int64_t* number = std::get_if<int64_t>(&parts->second.value);
      if (!number || *number != std::max(count, 1))
        fail("'num_outputs' must equal the number of outputs that is asked for, {}", std::max(count, 1));
    }
    // The first output of a Loop's body is its condition.
    if (count == 0 && !bodies.empty())
      count = static_cast<int>(bodies[0].size()) - (node.kind == "Loop" ? 1 : 0);
    for (int i = 0; i < std::max(count, 1); ++i) node.outputs.push_back(new_name());
    // Lowering may follow only one branch of an If, but a run may take either.
    const AbstractValues either =
        node.kind == "If" && bodies.size() == 2 ? inference.join(bodies) : AbstractValues{};
    AbstractValues outputs = inference.infer(node, opsets_with(node.domain), operands);
    if (!either.empty()) std::copy_n(either.begin(), outputs.size(), outputs.begin());
    return outputs;
  }

  onnx::Opsets opsets_with(const std::string& domain) const {
    onnx::Opsets all = opsets;
    all.emplace(domain, 1);
    return all;
  }

  void append(onnx::Node node, Frame& frame) {
    opsets.emplace(node.domain, 1);
    frame.graph.nodes.push_back(std::move(node));
  }

  onnx::Serialized serialize(const Outputs& outputs, bool external) const {
    if (frames.size() > 1) fail("a model cannot be built inside a body");
    if (outputs.empty()) fail("a model needs at least one output");
    onnx::File file{.producer = "Gingham's GraphBuilder",
                    .opsets = opsets,
                    .graph = frames.front().graph,
                    .parameters = parameters};
    std::set<std::string> taken;
    for (const auto& [name, value] : outputs) {
      require_free(name);
      if (!taken.insert(name).second) fail("two outputs have the name '{}'", name);
      add_output(file.graph, name, value);
    }
    order_nodes(file.graph);
    return onnx::serialize(file, external);
  }

  /// The main graph, then the bodies that are open.
  std::deque<Frame> frames{1};
  std::unordered_map<std::string, Entry> entries;
  std::set<std::string> parameters;
  onnx::Opsets opsets{{"", kOpset}};
  onnx::TypeInference inference;
  std::string label;
  int64_t names = 0, nodes = 0;
};

const TensorInfo& GraphBuilder::Value::info() const {
  if (!info_) fail("a value is empty, which only an omitted input of an operation may be");
  return *info_;
}

GraphBuilder::GraphBuilder(std::string name) : state_(std::make_shared<State>()) {
  state_->frames.front().graph.name = name.empty() ? "graph" : std::move(name);
}

GraphBuilder::Value GraphBuilder::input(const std::string& name, DType dtype,
                                        const std::vector<Size>& shape) {
  state_->require_free(name);
  AbstractValue abstract{{dtype, {}}};
  naming(fmt::format("input '{}'", name), [&] {
    if (dtype >= DType::Index) fail("no tensor has this type");
    Shape least;
    for (const Size& size : shape) {
      abstract.type.shape.push_back(state_->size_of(size));
      least.push_back(std::abs(size.value));
    }
    check_shape(least);
  });
  Value value = state_->define(name, abstract, state_->frames.front());
  state_->frames.front().graph.inputs.push_back({value.info()});
  return value;
}

GraphBuilder::Value GraphBuilder::constant(Tensor tensor) {
  AbstractValue abstract = abstract_of(tensor);
  abstract.constant = tensor;
  const std::string name = state_->new_name();
  state_->append({.kind = "Constant", .outputs = {name}, .attributes = {{"value", {std::move(tensor)}}}},
                 state_->frames.front());
  return state_->define(name, abstract, state_->frames.front());
}

GraphBuilder::Value GraphBuilder::weight(const std::string& name, Tensor tensor) {
  return state_->add_weight(name, tensor, false);
}

GraphBuilder::Value GraphBuilder::parameter(const std::string& name, Tensor tensor) {
  return state_->add_weight(name, tensor, true);
}

GraphBuilder::Value GraphBuilder::state(const std::string& name, Tensor initial) {
  state_->require_free(name);
  Value value = state_->define(name, abstract_of(initial), state_->frames.front());
  state_->entries.at(name).is_state = true;
  onnx::Node node = state_->make_node(onnx::kReadState);
  node.outputs = {name};
  node.attributes = {{"name", {std::vector{name}}}, {"initial", {std::move(initial)}}};
  state_->append(std::move(node), state_->frames.front());
  return value;
}

void GraphBuilder::assign(const Value& state, const Value& value) {
  if (!state_->entry(state).is_state) fail("only a value that state() returned can be assigned to");
  const TensorInfo &wanted = state.info(), &given = state_->entry(value).value.info();
  if (state_->frames.size() > 1) fail("the state '{}' cannot be assigned inside a body", wanted.name);
  // A size that is not known yet is checked when the model is compiled.
  const auto fits = [](int64_t size, int64_t fixed) { return size < 0 || size == fixed; };
  if (given.dtype != wanted.dtype || !std::ranges::equal(*given.shape, *wanted.shape, fits))
    fail("the state '{}' is {}, but is assigned {}", wanted.name, type_text(wanted), type_text(given));
  onnx::Node node = state_->make_node(onnx::kWriteState);
  node.inputs = {wanted.name, given.name};
  state_->append(std::move(node), state_->frames.front());
}

GraphBuilder::Value GraphBuilder::op(const std::string& kind, const Values& inputs,
                                     const Attributes& attributes) {
  return op(kind, inputs, attributes, 0).front();
}

GraphBuilder::Values GraphBuilder::op(const std::string& kind, const Values& inputs,
                                      const Attributes& attributes, int count) {
  onnx::Node node = state_->make_node(kind);
  std::vector<std::string> types;
  for (const Value& input : inputs) types.push_back(input ? type_text(input.info()) : "none");
  const std::string call =
      fmt::format("{}{}{}({})", label(), label().empty() ? "" : ": ", kind, fmt::join(types, ", "));
  const AbstractValues results =
      naming(call, [&] { return state_->complete(node, inputs, attributes, count); });
  Values outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs.push_back(state_->define(node.outputs[i], results[i], state_->frames.back()));
  state_->append(std::move(node), state_->frames.back());
  return outputs;
}

GraphBuilder::Value GraphBuilder::assume_shape(const Value& value, const std::vector<Size>& shape) {
  AbstractValue abstract = state_->entry(value).abstract;
  if (shape.size() != value.shape().size())
    fail("a value of {} cannot be assumed to have {} axes", type_text(value.info()), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size& size = shape[axis];
    if (value.shape()[axis] < 0) {
      if (size.value != -1 || !size.name.empty()) abstract.type.shape[axis] = state_->size_of(size);
    } else if (size.value != -1 && size.value != value.shape()[axis]) {
      fail("axis {} of {} cannot be assumed to have the size {}", axis, type_text(value.info()), size.value);
    }
  }
  const std::string name = state_->new_name();
  state_->append({.kind = "Identity", .inputs = {value.info().name}, .outputs = {name}},
                 state_->frames.back());
  return state_->define(name, abstract, state_->frames.back());
}

void GraphBuilder::set_label(std::string label) { state_->label = std::move(label); }

const std::string& GraphBuilder::label() const { return state_->label; }

Model GraphBuilder::build(const Outputs& outputs) const {
  return {std::make_shared<const frontend::Model>(onnx::load(state_->serialize(outputs, true))),
          state_->frames.front().graph.name};
}

std::string GraphBuilder::to_onnx(const Outputs& outputs) const {
  return state_->serialize(outputs, false).bytes;
}

}  // namespace gingham
