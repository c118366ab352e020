#pragma once

#include <list>

#include "ir/transforms/index_checks.h"
#include "runtime/execute/recorded_plan.h"
#include "runtime/memory/planner.h"

namespace gingham::runtime {

/// A graph on a device. Where memory allows, it is one plan. Otherwise it is several, each run once for each
/// of its tiles, and what passes between them waits on the host.
class PartitionedPlan {
 public:
  struct Call {
    std::vector<int64_t> symbols;
    std::span<const Operand> inputs;
    /// As in RecordedPlan::run().
    std::span<const std::optional<DeviceArray>> keep;
    /// Whether those arrays are the session's own. They then count towards its budget, and an output comes to
    /// the host instead if there is no room for it.
    bool keeps_own = false;
    /// If given, the seconds of each kernel of the report are added at its end.
    std::vector<double>* seconds = nullptr;
    bool poison = false;
    /// As in RecordedPlan::run(), for a graph that is one plan.
    std::span<const std::span<std::byte>> into;
  };

  /// With `sites`, the draft's last output has their verdicts, which run() judges and does not return.
  PartitionedPlan(Partitioning partitioning, std::vector<ir::CheckedGraph::Site> sites,
                  devices::Device& device, Weights& weights, Budget& budget, const ir::Limits& limits);

  std::vector<Operand> run(const Call& call);
  /// Also finds the memory and records the commands.
  PlanReport prepare(const std::vector<int64_t>& symbols);
  /// The type that an output's elements have in an array that keeps it.
  DType stored(size_t output) const;
  /// Calls `visit` with the program of each plan, in order.
  void for_each_program(const std::function<void(const codegen::Program&)>& visit) const {
    for (const Partition& partition : partitions_) visit(partition.plan.program);
  }

 private:
  struct Partition {
    Plan plan;
    codegen::TileTransfers transfers;
    /// The latest used first.
    std::list<RecordedPlan> recorded_plans;
  };

  /// One of the outline's tensors. Only weights have their elements here.
  struct Slot {
    DType dtype;
    Shape shape;
    std::optional<Tensor> weights;
    /// The last leg that reads it; none for an output.
    const Partition* last_reader = nullptr;
  };

  RecordedPlan& replay_for(Partition& partition, const std::vector<int64_t>& symbols);
  std::vector<Operand> run_whole(const Call& call, const Verdict& verdict);
  std::vector<Operand> run_pieces(const Call& call, const Verdict& verdict);
  void run_tiles(Partition& partition, const Call& call, std::map<int, Tensor>& tensors);

  devices::Device& device_;
  Budget& budget_;
  std::vector<ir::CheckedGraph::Site> sites_;
  std::list<Partition> partitions_;
  /// If the graph is cut: by the outline's numbers, of which the inputs have the first.
  bool cut_;
  std::map<int, Slot> slots_;
  std::vector<int> outputs_;
};

/// Adds the report of what runs after `whole`.
void append(PlanReport& whole, PlanReport next);

}  // namespace gingham::runtime
