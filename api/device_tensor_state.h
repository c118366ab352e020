#pragma once

#include <gingham/device_tensor.h>

#include "api/device_state.h"
#include "runtime/memory/device_array.h"

namespace gingham {

struct DeviceTensor::State {
  std::shared_ptr<Device::State> owner;
  /// Guarded by the owner's claim().
  runtime::Variable variable;
};

}  // namespace gingham
