#include "runtime/specialize/subgraphs.h"

#include <algorithm>
#include <unordered_set>

#include "ir/build.h"
#include "ir/reference.h"
#include "ir/transforms/index_checks.h"
#include "ir/transforms/rewrite.h"

namespace gingham::runtime {

Region::Region(const ir::Values& values, const std::function<bool(const ir::Value&)>& stop) {
  // What follows from constants and sizes alone is never passed on: each subgraph folds or computes its own.
  std::unordered_set<Hash> varying;
  const auto varies = [&](const ir::Value& value) { return varying.contains(value.node().hash); };
  for (const auto& node : ir::topological_order(values)) {
    if (ir::Value(node).as<ir::Input>() || std::ranges::any_of(node->operands, varies))
      varying.insert(node->hash);
  }
  std::unordered_set<ir::Value> seen;
  for (ir::Values pending(values.rbegin(), values.rend()); !pending.empty();) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (!varies(value) || !seen.insert(value).second) continue;
    if (value.as<ir::Input>() || stop(value)) {
      ends.push_back(value);
    } else {
      nodes.push_back(&value.node());
      pending.insert(pending.end(), value.node().operands.rbegin(), value.node().operands.rend());
    }
  }
}

Port::Port(const ir::TensorType& type, DType stored, const ir::Input& kind)
    : input(ir::input(kind.name, {stored, type.shape}, kind.role)) {
  const ir::Axes axes = ir::axes_for(type.shape);
  value =
      stored == type.dtype ? input : ir::compute(axes, ir::cast(type.dtype, input.at(ir::position(axes))));
}

ir::Graph graph_between(const ir::Values& ends, const std::vector<DType>& stored, const ir::Values& outputs) {
  ir::Graph graph;
  ir::ValueMap replaced;
  for (const ir::Value& end : ends) {
    if (end.as<ir::Input>() && end.dtype() == stored[graph.inputs.size()]) {
      graph.inputs.push_back(end);
      continue;
    }
    const Port port(end.type(), stored[graph.inputs.size()]);
    graph.inputs.push_back(port.input);
    replaced[end] = port.value;
  }
  graph.outputs = replaced.empty() ? outputs : ir::rewrite_graph(outputs, {}, replaced);
  return graph;
}

bool is_trivial(const ir::Values& values) {
  int64_t budget = 1024;
  return std::ranges::all_of(ir::topological_order(values), [&](const auto& node) {
    const ir::Value value(node);
    const auto* compute = value.as<ir::Compute>();
    if (compute ? !ir::find_all(compute->body, ir::Op::Symbol).empty() : !node->operands.empty())
      return false;
    const auto points =
        (ir::product(value.shape()) * (compute ? ir::product(ir::extents(compute->reduced)) : 1))
            .as_integer();
    // The evaluator works in float64, and a size may depend on how a narrower float rounds.
    const bool exact = !compute || !is_float(compute->body.type());
    return exact && points && (budget -= *points) >= 0;
  });
}

std::vector<Operand> evaluate_on_host(const ir::Graph& graph, std::span<const Operand> inputs,
                                      devices::Device& device) {
  TransferQueue queue(device);
  std::vector<Tensor> tensors;
  for (const Operand& input : inputs)
    tensors.push_back(queue.fetch(input).cast(graph.inputs[tensors.size()].dtype()));
  const ir::CheckedGraph checked = ir::lower_index_checks(graph);
  tensors = ir::evaluate(checked.graph, tensors);
  if (!checked.sites.empty()) ir::require_indices_in_range(checked.sites, tensors.back(), {});
  return on_host(std::span(tensors).first(graph.outputs.size()));
}

}  // namespace gingham::runtime
