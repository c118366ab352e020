#pragma once

#include <gingham/device.h>

#include <mutex>

#include "devices/memory.h"

namespace gingham {

struct Device::State {
  /// Gives the calling thread the device until the lock goes. Throws in a forked child.
  std::unique_lock<std::mutex> claim();

  DeviceInfo info;
  std::shared_ptr<devices::Device> device;
  devices::MemoryProvider provider;
  std::mutex mutex;
};

/// Whether this process is a fork of one that had loaded drivers. It can neither use them nor free what they
/// made.
bool inherited_drivers();

/// A deleter for what holds a driver's objects.
struct DeleteUnlessForked {
  template <typename T>
  void operator()(T* object) const {
    if (!inherited_drivers()) delete object;
  }
};

}  // namespace gingham
