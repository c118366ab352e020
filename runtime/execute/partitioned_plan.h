#pragma once

#include <list>

#include "ir/transforms/index_checks.h"
#include "runtime/execute/recorded_plan.h"
#include "runtime/memory/planner.h"

namespace gingham::runtime {

class DerivedWeights;

/// A compiled graph on a device. Where memory allows, it is one plan. Otherwise it is cut into partitions,
/// each of which runs once for each of its tiles, and the tensors between them wait on the host.
class PartitionedPlan {
 public:
  /// If there are `sites`, the graph's last output holds the results of their index checks. run() throws if
  /// one has failed, and does not return that output.
  PartitionedPlan(Partitioning partitioning, std::vector<ir::CheckedGraph::Site> sites,
                  devices::Device& device, Weights& weights, Budget& budget, const ir::Limits& limits);

  /// For a graph with parameters, the source of the inputs that it has beyond the caller's.
  std::shared_ptr<DerivedWeights> derived;

  std::vector<Operand> run(Call call);
  /// The type that an output's elements have if it stays on the device.
  DType stored(size_t output) const;
  /// Calls `visit` with the program of each plan, in order.
  void for_each_program(const std::function<void(const codegen::Program&)>& visit) const {
    for (const Partition& partition : partitions_) visit(partition.plan.program);
  }

 private:
  struct Partition {
    Plan plan;
    codegen::TileTransfers transfers;
    /// The most recently used first.
    std::list<RecordedPlan> recorded_plans;
  };

  /// A tensor that enters or leaves a partition. Only weights have their elements here.
  struct Slot {
    DType dtype;
    Shape shape;
    std::optional<Tensor> weights;
    /// The last partition that reads it; none for an output.
    const Partition* last_reader = nullptr;
  };

  RecordedPlan& recording_for(Partition& partition, const Call& call, std::span<const Operand> outputs);
  /// Appends the partition's kernels to the call's report, and makes room for their seconds.
  void report(const Partition& partition, const RecordedPlan& recorded, const Call& call) const;
  std::vector<Operand> run_whole(const Call& call);
  std::vector<Operand> run_tiled(const Call& call);
  void run_tiles(Partition& partition, const Call& call, std::map<int, Tensor>& tensors);

  devices::Device& device_;
  Budget& budget_;
  std::vector<ir::CheckedGraph::Site> sites_;
  std::list<Partition> partitions_;
  bool cut_;
  /// If the graph is cut: its tensors by their numbers in the TileGraph, where the inputs come first.
  std::map<int, Slot> slots_;
  std::vector<int> outputs_;
};

}  // namespace gingham::runtime
