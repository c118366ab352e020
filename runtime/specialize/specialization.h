#pragma once

#include "runtime/execute/partitioned_plan.h"
#include "runtime/specialize/appends.h"
#include "runtime/specialize/guards.h"

// A model whose sizes depend on its data runs as several subgraphs. At each graph break between them, the
// host reads some results, perhaps calls a function on them, and so learns the sizes that the next subgraph
// needs. Subgraphs pass tensors to each other through numbered slots, and those that the host does not need
// stay on the device. Most models are one subgraph.

namespace gingham::runtime {

struct Subgraph {
  /// Null if the subgraph is so little arithmetic that the host evaluates `graph` itself.
  std::unique_ptr<PartitionedPlan> plan;
  ir::Graph graph;
  /// The slot of each input and of each output.
  std::vector<size_t> reads, writes;
  /// The outputs from this one on are read only by later subgraphs.
  size_t first_intermediate = 0;
};

struct GraphBreak {
  /// The slots that the host reads, and those that get the results of `function`.
  std::vector<size_t> operands, results;
  /// If there is a function, the guard is on the shapes of its results. Otherwise it is on the operand's
  /// elements.
  ir::HostFunction function;
  Guard guard;
};

/// What the host learns at a graph break: the results of its function, or without one the operands
/// themselves.
std::vector<Operand> answer_for(const ir::HostFunction& function, std::span<const Operand> operands,
                                devices::Device& device);
GuardKey guard_key_of(const ir::HostFunction& function, std::span<const Operand> answer);

/// One compiled lowering of a model, which serves the runs that pass its guards.
struct Specialization {
  struct State {
    std::string name;
    Tensor initial;
    size_t slot = 0;
  };

  std::shared_ptr<ir::Symbols> symbols;
  Guard inputs;
  /// There is one more than there are breaks. The last one's outputs are the model's, then the new states.
  std::vector<Subgraph> subgraphs;
  std::vector<GraphBreak> breaks;
  std::vector<State> states;
  /// They count in the inputs and outputs of the last subgraph.
  std::vector<Append> appends;
  /// The slots at the start of a run. The model's inputs go into the first ones, and constants that a break
  /// reads are in place.
  std::vector<Operand> slots;
};

}  // namespace gingham::runtime
