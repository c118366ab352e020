#pragma once

#include <gingham/device_tensor.h>

#include "api/device_state.h"
#include "runtime/execute/transfer_queue.h"

namespace gingham {

struct DeviceTensor::State {
  ~State();

  std::shared_ptr<Device::State> owner;
  /// Guarded by the owner's claim().
  runtime::DeviceArray array;
};

}  // namespace gingham
