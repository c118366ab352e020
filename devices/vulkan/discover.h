#pragma once

#include "devices/description.h"

namespace gingham::devices::vulkan {

Discovery discover(const DriverOptions& options);

}  // namespace gingham::devices::vulkan
