#pragma once

#include "runtime/execute/partitioned_plan.h"
#include "runtime/specialize/guards.h"

namespace gingham::runtime {

/// What all the chains of one model on one device share.
struct CompileContext {
  devices::Device& device;
  ir::Target target;
  codegen::Options compiler;
  uint64_t seed = 0;
  Budget budget;
  /// Off, nothing stays on the device from one section to the next, so that each has the whole budget.
  bool keeps = true;
  /// The highest peak that a compilation has planned for, since an allocation was last refused.
  int64_t planned = 0;
  Weights weights{device};
  SizeHistory history;
  std::map<std::string, Tensor> states;

  /// Throws OverBudget if the graph would fit better without what the session holds. Null if it cannot fit
  /// at all.
  std::unique_ptr<PartitionedPlan> compile(const ir::Graph& graph);
  /// Throws an Error that names a budget in which each of the graphs fits. Unless they `are_the_last` of the
  /// run, what follows them cannot be known before they have run, and it says so.
  [[noreturn]] void refuse(std::span<const ir::Graph> graphs, bool are_the_last);
  /// What a state holds now.
  const Tensor& state(const std::string& name, const Tensor& initial) const;
};

}  // namespace gingham::runtime
