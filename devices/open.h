#pragma once

#include "devices/discovery/catalog.h"

namespace gingham::devices {

namespace opencl {
Discovery discover(const DriverOptions& options);
}
namespace vulkan {
Discovery discover(const DriverOptions& options);
}

/// Loads the drivers of one API, and lists their devices.
Discovery discover(Api api, const DriverOptions& options = {});

/// "opencl:0" or "vulkan:1" under the built-in catalog, with no self-test and no settings.
Candidate find_device(std::string_view id, const DriverOptions& options = {});
std::shared_ptr<Device> open_device(std::string_view id, const DriverOptions& options = {});

}  // namespace gingham::devices
