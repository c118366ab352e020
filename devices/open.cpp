#include "devices/open.h"

#include "support/fail.h"

namespace gingham::devices {

Discovery discover(Api api, const DriverOptions& options) {
  return api == Api::OpenCL ? opencl::discover(options) : vulkan::discover(options);
}

Candidate find_device(std::string_view id, const DriverOptions& options) {
  const Discovery found = discover(id.starts_with("vulkan") ? Api::Vulkan : Api::OpenCL, options);
  for (const Description& device : found.devices) {
    if (device.id() == id) return Catalog().apply(device);
  }
  fail<DeviceError>("there is no device {}{}", id,
                    found.problems.empty() ? "" : ": " + found.problems.front());
}

std::shared_ptr<Device> open_device(std::string_view id, const DriverOptions& options) {
  const Candidate device = find_device(id, options);
  return device.adapter->open(device);
}

}  // namespace gingham::devices
