#pragma once

#include <functional>

#include "support/os/files.h"

namespace gingham::devices {

/// Where the machine's hardware is described. Tests substitute a fake.
struct Machine {
  /// Holds sys, dev and etc.
  std::filesystem::path root = "/";
  std::string nvml_library = "libnvidia-ml.so.1";
  std::function<bool(const std::filesystem::path&)> may_use = gingham::may_use;

  std::filesystem::path pci_devices() const { return root / "sys/bus/pci/devices"; }
};

}  // namespace gingham::devices
