#pragma once

#include "devices/device.h"

namespace gingham::devices {

/// Float32 operations a second, in independent chains of multiply-adds in registers.
double measure_flops(Device& device);

/// Bytes a second, read from a buffer that is larger than the caches.
double measure_bandwidth(Device& device);

}  // namespace gingham::devices
