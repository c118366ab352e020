#pragma once

#include "devices/device.h"

namespace gingham::devices::vulkan {

/// For each dispatch, whether a barrier must come before it: whether it touches bytes that were touched since
/// the last barrier, with a write on either side.
std::vector<bool> place_barriers(std::span<const Dispatch> dispatches);

}  // namespace gingham::devices::vulkan
