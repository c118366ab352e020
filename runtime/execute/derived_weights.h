#pragma once

#include "runtime/execute/partitioned_plan.h"
#include "runtime/memory/parameters.h"

namespace gingham::runtime {

/// What a plan needs that follows from parameters alone: packed weights, Winograd's transforms, folded batch
/// norms. A plan of its own computes them, and runs again only when one of those parameters has changed.
class DerivedWeights {
 public:
  /// `plan` takes these parameters, and has `count` outputs.
  DerivedWeights(std::unique_ptr<PartitionedPlan> plan, std::vector<const Parameter*> parameters,
                 size_t count, Budget& budget)
      : plan_(std::move(plan)), parameters_(std::move(parameters)), results_(count), budget_(budget) {}

  /// `inputs`, and then the derived weights, brought up to date.
  std::vector<Operand> after(std::span<const Operand> inputs);

 private:
  /// Tells the contents of a parameter apart, also if it has been given another variable.
  struct Version {
    std::weak_ptr<devices::Buffer> block;
    uint64_t number;
  };

  void compute();

  std::unique_ptr<PartitionedPlan> plan_;
  std::vector<const Parameter*> parameters_;
  /// Those that the results were computed from; empty if they are not valid.
  std::vector<Version> versions_;
  std::vector<Variable> results_;
  Budget& budget_;
};

}  // namespace gingham::runtime
