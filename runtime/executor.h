#pragma once

#include "codegen/compile.h"
#include "ir/carry.h"
#include "ir/trace.h"
#include "runtime/execute/call.h"
#include "runtime/memory/parameters.h"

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
  std::vector<Parameter> parameters;
  /// Callers neither pass nor get these inputs and outputs.
  std::vector<ir::Carry> carries;
};

/// Runs one model on one device. This is the way of a run:
///
///   Executor         repeats it if the RetryPolicy says so, and assigns the variables once it has succeeded
///   Dispatcher       picks the specialization whose guards it passes, or compiles one
///   PartitionedPlan  finds memory for the outputs, and the recording for these sizes
///   RecordedPlan     uploads, submits the commands, and downloads
class Executor {
 public:
  Executor(std::shared_ptr<devices::Device> device, ir::Lowering lowering, Options options = {});
  ~Executor();

  /// An output whose destination is a variable becomes its value, and the others are returned. That variable
  /// may also be an input.
  std::vector<Tensor> run(std::span<const Operand> inputs, std::span<const Destination> destinations);
  std::vector<Tensor> run(std::span<const Tensor> inputs) { return run(on_host(inputs), {}); }

  /// Compiles for these inputs. It runs only as much of the model as decides sizes.
  PlanReport prepare(std::span<const Tensor> inputs);

  /// Runs with each launch timed on its own, and gives the seconds for each kernel of the report.
  std::vector<double> profile(std::span<const Tensor> inputs);

  /// Compiles anew, and checks each kernel in one run that changes no state. Earlier plans are forgotten.
  std::vector<KernelCheck> verify(std::span<const Tensor> inputs, const VerifyOptions& options);

  /// One of those in the options. Its variable may be replaced between runs.
  Parameter& parameter(std::string_view name);

  /// Returns every state and carried value to its initial value.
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
