#pragma once

#include <gingham/device.h>

#include "devices/discovery/inventory.h"

namespace gingham {

/// Lists and tests devices for an Inventory. Results are cached on disk. If the options name a command, the
/// tests run in a child process, so that a driver may crash or hang there.
devices::Inventory::Sources probing_sources(const DeviceOptions& options);

}  // namespace gingham
