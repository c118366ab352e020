#pragma once

#include "devices/description.h"

namespace gingham::devices::opencl {

Discovery discover(const DriverOptions& options);

}  // namespace gingham::devices::opencl
