#pragma once

#include "devices/discovery/catalog.h"
#include "devices/discovery/machine.h"

namespace gingham::devices {

/// Explains why any of the machine's GPUs are missing from `listed`, or why it is empty, and what to do about
/// it. Each item is one sentence.
std::vector<std::string> advise(std::span<const Candidate> listed, const Machine& machine = {});

}  // namespace gingham::devices
