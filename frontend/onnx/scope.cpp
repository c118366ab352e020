#include "frontend/onnx/scope.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/onnx/operators/table.h"
#include "support/limits.h"

namespace gingham::frontend::onnx {

Item Item::of_sequence(Values values) {
  Item item;
  item.sequence = std::move(values);
  return item;
}

Values tensors_of(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (!item.tensor) fail("a tensor is needed, but there is {}", item.sequence ? "a sequence" : "no value");
    values.push_back(item.tensor);
  }
  return values;
}

void check_depth(int depth) {
  constexpr int kDeepest = 128;
  if (depth > kDeepest) fail("functions and subgraphs are nested more than {} deep", kDeepest);
}

Scope Scope::nested(const Node& node) const {
  check_depth(depth_ + 1);
  Scope inner(context_);
  inner.place = mix(place, hash_text(fmt::format("{}", fmt::join(node.outputs, "\n"))));
  inner.steps = steps;
  inner.opsets_ = opsets_;
  inner.outer_ = this;
  inner.arguments_ = arguments_;
  inner.depth_ = depth_ + 1;
  return inner;
}

Items Scope::run(const Graph& graph, const Items& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail("the graph '{}' takes {} inputs, but gets {}", graph.name, graph.inputs.size(), inputs.size());
  }
  check_node_count(context_.nodes += std::max<int64_t>(std::ssize(graph.nodes), 1));
  graph_ = &graph;
  for (size_t i = 0; i < inputs.size(); ++i) bind(graph.inputs[i].info.name, inputs[i]);
  for (const Node& node : graph.nodes) {
    try {
      const Items results = lower(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i].empty()) continue;
        if (i >= results.size()) fail("output {} is not supported", i);
        if (results[i]) ir::label(results[i].sequence.value_or(Values{results[i].tensor}), node.name);
        bind(node.outputs[i], results[i]);
      }
    } catch (const InternalError& error) {
      fail<InternalError>("node '{}' ({}): {}", node.name, node.kind, error.what());
    } catch (const DeviceError&) {
      throw;
    } catch (const Error& error) {
      fail("node '{}' ({}): {}", node.name, node.kind, error.what());
    }
  }
  Items outputs;
  for (const Port& output : graph.outputs) outputs.push_back(find(output.info.name));
  return outputs;
}

Item Scope::find(const std::string& name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->items_.find(name); found != scope->items_.end()) return found->second;
    const auto stored = scope->graph_->initializers.find(name);
    if (stored == scope->graph_->initializers.end()) continue;
    const Value constant = ir::constant(stored->second);
    const bool is_weight = scope->graph_ == &context_.file.graph;
    return scope->items_[name] = is_weight ? context_.trace.weight(name, constant) : constant;
  }
  fail("nothing gives the value '{}'", name);
}

Attributes Scope::attributes_of(const Node& node) const {
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<Attribute::Reference>(&attribute.value);
    if (reference == nullptr) {
      attributes[name] = attribute;
    } else if (arguments_ != nullptr && arguments_->contains(reference->name)) {
      attributes[name] = arguments_->at(reference->name);
    }
  }
  return attributes;
}

int64_t Scope::opset(const std::string& domain) const {
  for (const Opsets* opsets : {opsets_, &context_.file.opsets}) {
    if (opsets->contains(domain)) return opsets->at(domain);
  }
  return 1;
}

Items Scope::lower(const Node& node) const {
  Call call(node, *this);
  if (context_.custom.contains(node.kind)) return call_user(call, context_.custom.at(node.kind)).items;
  const auto function = context_.file.functions.find({node.kind, node.overload});
  if (function != context_.file.functions.end()) return call_function(node, function->second);
  Results results = operators().at(node.kind)(call);
  // These operators gain attributes and inputs without a change of version.
  if (node.domain == "com.microsoft") call.require_all_read();
  return std::move(results.items);
}

Items Scope::call_function(const Node& node, const Function& function) const {
  Attributes arguments = attributes_of(node);
  arguments.insert(function.defaults.begin(), function.defaults.end());
  Scope inner = nested(node);
  inner.outer_ = nullptr;
  inner.opsets_ = &function.opsets;
  inner.arguments_ = &arguments;
  Items inputs;
  for (const std::string& name : node.inputs) inputs.push_back(find(name));
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return inner.run(function.body, inputs);
}

}  // namespace gingham::frontend::onnx
