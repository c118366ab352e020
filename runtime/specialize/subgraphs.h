#pragma once

#include "ir/graph.h"
#include "runtime/execute/transfer_queue.h"

// Cuts a graph into subgraphs.

namespace gingham::runtime {

/// The nodes behind `values` that depend on some Input, but for the Inputs themselves. The walk ends at each
/// value for which `stop` is true, and lists those in `ends`.
struct Region {
  Region(const ir::Values& values, const std::function<bool(const ir::Value&)>& stop);

  std::vector<const ir::Node*> nodes;
  ir::Values ends;
};

/// An Input for a tensor that is held as `stored`, and the tensor itself.
struct Port {
  Port(const ir::TensorType& type, DType stored, const ir::Input& kind = {});

  ir::Value input, value;
};

/// The graph that computes `outputs` from `ends`, each of which is held as the type that goes with it.
ir::Graph graph_between(const ir::Values& ends, const std::vector<DType>& stored, const ir::Values& outputs);

/// Whether the values are a little arithmetic of fixed sizes on Inputs, for which a launch would not pay.
bool is_trivial(const ir::Values& values);

std::vector<Operand> evaluate_on_host(const ir::Graph& graph, std::span<const Operand> inputs,
                                      devices::Device& device);

}  // namespace gingham::runtime
