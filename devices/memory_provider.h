#pragma once

#include "devices/description.h"
#include "devices/discovery/machine.h"

namespace gingham::devices {

/// The sources of a device's free memory, the best first. The last fits every device.
inline const std::initializer_list<std::string_view> kMemoryProviders{"vulkan-budget", "amd-opencl",
                                                                      "amdgpu-sysfs", "nvml", "ledger"};

/// Tells how much of a device's memory is free.
class MemoryProvider {
 public:
  /// The provider called `wanted`, or the best at hand if that is empty or, with a warning, does not fit the
  /// device.
  MemoryProvider(Description device, std::string_view wanted, Machine machine = {});

  std::string_view name() const { return name_; }
  /// `reserved` is the memory that this process holds by its own count.
  Capacity capacity(int64_t reserved) const;

 private:
  std::optional<Capacity> ask(std::string_view provider, int64_t reserved) const;

  Description device_;
  Machine machine_;
  std::string name_;
};

}  // namespace gingham::devices
