#pragma once

#include <set>

#include "devices/device.h"
#include "support/tensor_pool.h"

namespace gingham::runtime {

/// Thrown when a plan does not fit beside what the session holds already.
struct OverBudget : std::exception {};

/// The memory for activations, which all of a session's plans use in turn.
struct Arena {
  /// Makes each block at least as large as asked, and all together no larger than `room`. If sizes are
  /// `changing`, a block that must grow gets some more.
  void provide(devices::Device& device, const std::vector<int64_t>& sizes, int64_t room, bool changing);
  void clear();
  int64_t bytes() const;

  std::vector<std::unique_ptr<devices::Buffer>> blocks;
  /// Changes whenever a block is replaced, which voids what was recorded on it.
  int generation = 0;
  /// Its counterpart on the host, for outputs.
  TensorPool results;
};

/// The most device memory that a session may hold, and what it holds.
class Budget {
 public:
  /// With a `limit` of 0 it is what `free_memory` finds, if there is such a function.
  Budget(devices::Device& device, int64_t limit, std::function<int64_t()> free_memory)
      : device_(device), given_(limit), free_memory_(std::move(free_memory)) {}

  /// Looks again at what the device has free.
  void refresh();
  int64_t limit() const { return limit_; }
  /// Stays below this from the next refresh() on, whatever was asked for.
  void set_ceiling(int64_t bytes) { ceiling_ = bytes; }

  /// Counts a block of weights, or of a tensor that passes between sections, for as long as it lives.
  void note(const std::shared_ptr<devices::Buffer>& block);
  int64_t held();
  /// What is left for the arena and for further blocks.
  int64_t room() { return limit_ - held(); }

  Arena arena;

 private:
  devices::Device& device_;
  int64_t given_, ceiling_ = INT64_MAX, limit_ = INT64_MAX;
  std::function<int64_t()> free_memory_;
  std::set<std::weak_ptr<devices::Buffer>, std::owner_less<>> blocks_;
};

}  // namespace gingham::runtime
