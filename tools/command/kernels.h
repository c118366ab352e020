#pragma once

#include "commands.h"
#include "json.h"

// How inspect, bench and verify show a kernel.

namespace gingham::command {

Json to_json(const KernelReport& kernel);

/// Its layers, or the first and the last of many.
std::string layer_list(const KernelReport& kernel);

}  // namespace gingham::command
