#pragma once

#include "runtime/execute/derived_weights.h"
#include "runtime/specialize/guards.h"

namespace gingham::runtime {

/// What all the specializations of one model on one device share.
struct CompileContext {
  devices::Device& device;
  ir::Target target;
  codegen::Options compiler;
  uint64_t seed = 0;
  Budget budget;
  /// Their values follow the model's inputs in each call.
  std::vector<Parameter> parameters;
  /// If false, nothing stays on the device between subgraphs or runs, so that each subgraph has the whole
  /// budget.
  bool keeps = true;
  /// The highest peak of memory that a compilation has planned for, since an allocation was last refused.
  int64_t planned = 0;
  /// Whether the user has been told that values did not fit 16 bits.
  bool told_of_widening = false;
  Weights weights{device};
  SizeHistory history;
  std::map<std::string, Variable> states;
  /// Plans that pack the same parameters alike share the result. To compare their formulas, each parameter
  /// has one Input node for each type that it has been stored as.
  std::map<Hash, std::weak_ptr<DerivedWeights>> derived;
  std::map<std::pair<std::string, DType>, ir::Value> parameter_inputs;

  /// Throws OverBudget if the graph would fit better without what the session holds. Returns null if it
  /// cannot fit at all.
  std::unique_ptr<PartitionedPlan> compile(const ir::Graph& graph) { return compile(graph, compiler); }
  /// Throws an Error that names a budget in which each of the graphs fits. Unless they `are_the_last` of the
  /// run, the message adds that the rest of the model may need more.
  [[noreturn]] void refuse(std::span<const ir::Graph> graphs, bool are_the_last);
  /// What a state holds now. That is `initial` if the state is new, or had another type or shape.
  Operand state(const std::string& name, const Tensor& initial);

 private:
  std::unique_ptr<PartitionedPlan> compile(const ir::Graph& graph, codegen::Options& options);
  std::shared_ptr<DerivedWeights> compile_derived(const ir::Values& formulas);
};

}  // namespace gingham::runtime
