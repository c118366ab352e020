#pragma once

#include "ir/carry.h"
#include "runtime/execute/call.h"
#include "runtime/memory/budget.h"

namespace gingham::runtime {

/// The variables of a model's carried outputs. It adds them to the inputs and the destinations of each call.
class CarriedValues {
 public:
  explicit CarriedValues(std::vector<ir::Carry> carries);

  bool empty() const { return carries_.empty(); }
  /// `inputs` with the carried values in their places. Before the first run those are made from `inputs`'
  /// sizes.
  std::vector<Operand> among(std::span<const Operand> inputs, devices::Device& device);
  std::vector<Destination> among(std::span<const Destination> destinations);

  /// Whether a first run took a free size for a length, though the output has not grown along it.
  bool was_misread(std::span<const Operand> outputs) const;
  /// After a first run that has failed or was misread: whether there is another reading of the free sizes to
  /// try.
  bool guess_again();
  /// A run has succeeded, and its outputs are in the variables. Their memory counts toward the budget.
  void commit(Budget& budget);
  void reset();

 private:
  /// In the order of their inputs.
  std::vector<ir::Carry> carries_;
  std::vector<Variable> variables_;
  bool started_ = false, unknown_is_batch_ = false;
};

}  // namespace gingham::runtime
