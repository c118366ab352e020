#pragma once

#include "runtime/execute/partitioned_plan.h"
#include "runtime/specialize/guards.h"

// A model whose sizes depend on its data runs in sections. After each but the last, the run pauses: the host
// looks at some results, perhaps calls a function on them, and so learns the sizes that the next section
// needs. Sections pass tensors to each other through numbered slots, and those that the host does not need
// stay on the device. Most models are one section.

namespace gingham::runtime {

struct Subgraph {
  /// If absent, the section is a little arithmetic that the host does, by `graph`.
  std::unique_ptr<PartitionedPlan> plan;
  ir::Graph graph;
  /// The slot of each input and of each output.
  std::vector<size_t> reads, writes;
  /// The outputs from this one on are for later sections alone.
  size_t first_carried = 0;
};

struct GraphBreak {
  /// Slots.
  std::vector<size_t> operands, results;
  /// If there is one, the shapes of its results are the pause's facts; otherwise the operand's elements are.
  ir::HostFunction function;
  Guard facts;
};

/// A pause's answer, on the host: what its function gives, or without one the operands themselves.
std::vector<Operand> answer_for(const ir::HostFunction& function, std::span<const Operand> operands,
                                devices::Device& device);
GuardKey guard_key_of(const ir::HostFunction& function, std::span<const Operand> answer);

/// One compiled lowering of a model.
struct Specialization {
  struct State {
    std::string name;
    Tensor initial;
    size_t slot = 0;
  };

  std::shared_ptr<ir::Symbols> symbols;
  Guard inputs;
  /// There is one section more than there are pauses. The last one's outputs are the model's, then the
  /// states.
  std::vector<Subgraph> subgraphs;
  std::vector<GraphBreak> breaks;
  std::vector<State> states;
  /// The model's inputs go into the first ones. Constants that a pause needs are in place.
  std::vector<Operand> slots;
};

}  // namespace gingham::runtime
