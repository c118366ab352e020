#pragma once

#include "devices/discovery/catalog.h"

namespace gingham::devices {

/// A made-up device, whose id is "opencl:0" or "vulkan:1".
inline Candidate row(std::string_view id, Type type, int64_t gibibytes, std::string pci = "",
                     Tier tier = Tier::Supported, double gflops = 0) {
  Candidate device;
  device.api = id.starts_with("vulkan") ? Api::Vulkan : Api::OpenCL;
  device.index = id.back() - '0';
  device.name = "A Card";
  device.type = type;
  device.memory_bytes = gibibytes << 30;
  device.pci = std::move(pci);
  device.tier = tier;
  device.gflops = gflops;
  return device;
}

}  // namespace gingham::devices
