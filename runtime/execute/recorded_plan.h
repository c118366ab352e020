#pragma once

#include <map>

#include "runtime/execute/plan.h"
#include "runtime/execute/transfer_queue.h"
#include "runtime/memory/budget.h"

namespace gingham::runtime {

/// Thrown by a run in which the values of these watches left their range. It has changed nothing.
struct RangeViolation : std::exception {
  explicit RangeViolation(std::vector<codegen::RangeCheck> violated) : range_checks(std::move(violated)) {}

  std::vector<codegen::RangeCheck> range_checks;
};

/// Gets a program's last output, and throws if that says that the run has failed.
using Verdict = std::function<void(const Tensor&)>;

/// A plan at one set of sizes, with its memory placed and its commands recorded. Running it allocates nothing
/// on the device, and waits only where the host has a part to play.
class RecordedPlan {
 public:
  /// Throws OverBudget if the arena would need more than `room`.
  RecordedPlan(const Plan& plan, std::vector<int64_t> symbols, devices::Device& device, Arena& arena,
               int64_t room);
  ~RecordedPlan();

  const std::vector<int64_t>& symbols() const { return symbols_; }
  int generation() const { return generation_; }

  /// An output that has an array in `keep` stays on the device, in that array's memory if it has room; that
  /// may be an input's too. With `seconds`, each launch is timed on its own, for each of the program's
  /// reports. If the buffers of `into` have the sizes of the first outputs, those that need no conversion go
  /// straight there, and come back as views. `verdict`, if given, is called before any array is written.
  std::vector<Operand> run(std::span<const Operand> inputs, std::span<const std::optional<DeviceArray>> keep,
                           std::vector<double>* seconds = nullptr,
                           std::span<const std::span<std::byte>> into = {}, const Verdict& verdict = {});

  /// The bytes that run() would allocate for these arrays.
  int64_t growth(std::span<const std::optional<DeviceArray>> keep) const;

  /// Fills the arena with NaN.
  void poison();

  PlanReport report() const;

 private:
  struct Recording;
  struct Downloads;
  /// The values of the enclosing loops' steps.
  using Trips = std::vector<std::pair<ir::Expr, int64_t>>;

  int64_t evaluate(const ir::Expr& size, const Trips& trips = {}) const;
  devices::Binding binding(int memory, bool written) const;
  Transfer locate(const codegen::Program::Region& region, const Trips& trips) const;
  devices::Dispatch dispatch_for(const codegen::Program::Launch& launch, const Trips& trips) const;
  void record(const codegen::Program::Steps& steps, Trips& trips, Recording& recording) const;
  void find_host_pointers();
  /// Null if the region has none.
  const std::byte** host_pointer_for(const codegen::Program::Region& region);
  void place_inputs(std::span<const Operand> inputs, TransferQueue& queue);
  Downloads place_outputs(std::vector<Operand>& results, std::span<const std::span<std::byte>> into);
  void stream(int memory);
  void check_ranges(const Tensor& words) const;
  void play(Recording& recording, TransferQueue& queue, std::vector<double>* seconds);
  void play_step(const codegen::Program::Step& step, Trips trips, std::vector<Recording>& parts,
                 TransferQueue& queue, std::vector<double>* seconds);

  const Plan& plan_;
  std::vector<int64_t> symbols_;
  devices::Device& device_;
  Arena& arena_;
  int generation_;
  std::vector<int64_t> sizes_;
  ArenaLayout layout_;
  std::vector<Transfer> inputs_, outputs_;
  std::optional<Transfer> range_words_;
  /// By memory, for the inputs and outputs that kernels may use where they lie on the host: that place in the
  /// run at hand, or null.
  std::map<int, const std::byte*> host_pointers_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace gingham::runtime
