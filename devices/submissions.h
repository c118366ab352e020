#pragma once

#include "devices/device.h"

namespace gingham::devices {

struct Submission {
  std::vector<Dispatch> dispatches;
  /// For each of those, the position of the original dispatch, of which it may be a slice.
  std::vector<size_t> origins;
};

/// Cuts dispatches into submissions of at most the target's `submission_work`, so that a desktop's watchdog
/// never fires. A dispatch that is longer than that is sliced by work-groups.
std::vector<Submission> cut_into_submissions(std::span<const Dispatch> dispatches, const ir::Target& target);

}  // namespace gingham::devices
