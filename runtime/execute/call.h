#pragma once

#include <gingham/report.h>

#include "runtime/memory/device_array.h"

namespace gingham::runtime {

/// Where an output is to go. By default it comes back in a new tensor on the host.
struct Destination {
  /// The output stays on the device, where kernels write it straight into this variable's spare.
  Variable* variable = nullptr;
  /// The variable is the session's own. It counts toward the memory budget, and the output comes to the host
  /// if the budget has no room for it.
  bool budgeted = false;
  /// The caller's memory, which overlaps no input. If the output has just this size and needs no conversion,
  /// it is written there and comes back as a view.
  std::span<std::byte> buffer;
};

/// The arguments of one run, on their way from the executor down to the device.
struct Call {
  /// Those on the device are bound where they are.
  std::span<const Operand> inputs;
  /// For the first outputs.
  std::span<const Destination> destinations;
  /// The value of each symbolic size.
  std::span<const int64_t> symbols;
  /// If given, each plan appends its kernels to the report.
  PlanReport* report = nullptr;
  /// If given, each kernel is timed on its own, and its seconds are appended.
  std::vector<double>* seconds = nullptr;
  /// Finds the memory and records the commands, but runs nothing and returns no output.
  bool dry = false;
  /// Fills the arena with NaN first.
  bool poison = false;
};

}  // namespace gingham::runtime
