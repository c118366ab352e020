#pragma once

#include "devices/discovery/catalog.h"
#include "devices/discovery/machine.h"

namespace gingham::devices {

/// Why GPUs of the machine are not among `listed`, or why nothing is, and what to do about it. A sentence
/// each.
std::vector<std::string> advise(std::span<const Candidate> listed, const Machine& machine = {});

}  // namespace gingham::devices
