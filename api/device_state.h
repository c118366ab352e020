#pragma once

#include <gingham/device.h>

#include <mutex>

#include "devices/memory_provider.h"

namespace gingham {

struct Device::State {
  /// Gives the calling thread the device until the lock goes. Throws in a forked child.
  std::unique_lock<std::mutex> claim();

  DeviceInfo info;
  std::shared_ptr<devices::Device> device;
  devices::MemoryProvider provider;
  std::mutex mutex;
};

/// False in a fork of a process that had loaded drivers, and once the process is exiting.
bool drivers_last();

/// A deleter for what holds a driver's objects.
struct DeleteWhileDriversLast {
  template <typename T>
  void operator()(T* object) const {
    if (drivers_last()) delete object;
  }
};

}  // namespace gingham
