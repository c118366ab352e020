#pragma once

#include <map>

#include "runtime/execute/call.h"
#include "runtime/execute/plan.h"
#include "runtime/execute/transfer_queue.h"
#include "runtime/memory/budget.h"

namespace gingham::runtime {

/// Thrown by a run that failed these range checks. Its outputs cannot be trusted.
struct RangeViolation : std::exception {
  explicit RangeViolation(std::vector<codegen::RangeCheck> violated) : range_checks(std::move(violated)) {}

  std::vector<codegen::RangeCheck> range_checks;
};

/// A plan's commands, recorded for one set of sizes and of bound arrays, like a CUDA graph. Running it
/// allocates nothing on the device, and waits only at the end and where the host has a step of its own.
class RecordedPlan {
 public:
  /// Binds the arrays among the call's inputs and among `outputs`, and places all else in the arena. Throws
  /// OverBudget if the arena would need more than the budget leaves.
  RecordedPlan(const Plan& plan, const Call& call, std::span<const Operand> outputs, devices::Device& device,
               Budget& budget);
  ~RecordedPlan();

  /// Whether it refers to memory that has since been freed.
  bool is_stale() const;
  /// Whether it was recorded for these sizes and arrays.
  bool serves(const Call& call, std::span<const Operand> outputs) const;

  /// Fills the arrays among `outputs`, and gives each of the others its tensor.
  void run(const Call& call, std::span<Operand> outputs);

  PlanReport report() const;

 private:
  struct Recording;
  /// The values of the enclosing loops' counters.
  using Trips = std::vector<std::pair<ir::Expr, int64_t>>;

  void bind(const codegen::Program::Region& region, const Operand& operand);
  int64_t evaluate(const ir::Expr& size, const Trips& trips = {}) const;
  devices::Binding binding(int memory, bool written) const;
  DeviceView locate(const codegen::Program::Region& region, const Trips& trips) const;
  devices::Dispatch dispatch_for(const codegen::Program::Launch& launch, const Trips& trips) const;
  void record(const codegen::Program::Steps& steps, Trips& trips, Recording& recording) const;
  void find_host_pointers();
  /// Null if the region cannot be used in the host's memory.
  const std::byte** host_pointer_for(const codegen::Program::Region& region);
  void place_inputs(std::span<const Operand> inputs, TransferQueue& queue);
  /// Lets kernels write straight to the host where they can. Returns the outputs that must be read after
  /// them.
  std::vector<size_t> place_outputs(const Call& call, std::span<Operand> outputs);
  void stream(int memory);
  void check_ranges(const Tensor& words) const;
  void play(Recording& recording, TransferQueue& queue, std::span<double> seconds);
  void play_step(const codegen::Program::Step& step, Trips trips, std::vector<Recording>& parts,
                 TransferQueue& queue, std::span<double> seconds);

  const Plan& plan_;
  std::vector<int64_t> symbols_;
  devices::Device& device_;
  Arena& arena_;
  int generation_;
  std::vector<int64_t> sizes_;
  ArenaLayout layout_;
  std::vector<DeviceView> inputs_, outputs_;
  std::optional<DeviceView> range_words_;
  /// For each input and then each output: the first block of its array, if it has one.
  std::vector<std::optional<std::weak_ptr<devices::Buffer>>> arrays_;
  /// The memories that lie in those arrays.
  std::map<int, devices::Binding> bound_;
  /// The memories of the inputs and outputs that a CPU's kernels can use where they lie on the host, with
  /// their addresses in the present run, or null.
  std::map<int, const std::byte*> host_pointers_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace gingham::runtime
