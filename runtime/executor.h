#pragma once

#include <gingham/report.h>

#include "codegen/compile.h"
#include "ir/trace.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {

struct Options {
  /// Compile as for this target instead of the device's own. It must be within the device's limits.
  std::optional<ir::Target> target;
  uint64_t seed = 0;
  /// Off, every node that is not a view gets its own kernel.
  bool fuse = true;
  /// Fills activations with NaN before each run, so that a test sees an element that no kernel wrote.
  bool poison = false;
  /// Tuned schedules, if any.
  std::shared_ptr<codegen::ScheduleChoices> choices;
  /// What weights and activations are stored as.
  DType floats = DType::Float32;
  /// The most device memory to hold. If 0, it is what `free_memory` says, or without that there is no limit.
  int64_t memory_budget = 0;
  std::function<int64_t()> free_memory;
};

/// Runs one model on one device: lowers and compiles it when inputs come that no plan fits, and replays
/// plans.
class Executor {
 public:
  Executor(std::shared_ptr<devices::Device> device, ir::Lowering lowering, Options options = {});
  ~Executor();

  /// Outputs may come back as views of `into`, which has a buffer for each or none, and overlaps no input.
  std::vector<Tensor> run(std::span<const Tensor> inputs, std::span<const std::span<std::byte>> into = {});

  /// The same for inputs that may be on the device. An output that has an array in `keep` stays there, in
  /// that array's memory if it has room; that may be an input's too.
  std::vector<Operand> run_keeping(std::span<const Operand> inputs,
                                   std::span<const std::optional<DeviceArray>> keep,
                                   std::span<const std::span<std::byte>> into = {});

  /// Compiles for these inputs. It runs only as much of the model as decides sizes.
  PlanReport prepare(std::span<const Tensor> inputs);

  /// Runs with each launch timed on its own, and gives the seconds for each kernel of the report.
  std::vector<double> profile(std::span<const Tensor> inputs);

  /// Compiles anew, and checks each kernel in one run that changes no state. Earlier plans are forgotten.
  std::vector<KernelCheck> verify(std::span<const Tensor> inputs, const VerifyOptions& options);

  /// Returns every state to its initial value.
  void reset_states();

  /// Another executor of the model, with other schedules and poisoned activations.
  std::unique_ptr<Executor> trial(std::shared_ptr<codegen::ScheduleChoices> choices) const;
  /// The next run compiles as the first one did. States are kept.
  void forget_plans();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// Compiles without a device, and returns each level as text and each kernel's source, under file names that
/// hold nothing from the model.
std::vector<Listing> list_stages(const ir::Lowering& lowering, std::span<const Tensor> inputs,
                                 const ir::Target& target, DType floats = DType::Float32);

}  // namespace gingham::runtime
