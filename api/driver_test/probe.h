#pragma once

#include <gingham/device.h>

#include "devices/discovery/inventory.h"

namespace gingham {

/// Discovery and the self-test, behind the cached results on disk and, if the options name a command, a child
/// process.
devices::Inventory::Sources guarded_sources(const DeviceOptions& options);

}  // namespace gingham
