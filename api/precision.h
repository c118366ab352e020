#pragma once

#include <gingham/dtype.h>

#include "ir/target.h"

namespace gingham {

/// The type that floats are stored as on a device, for one of precision_names().
DType storage_type(std::string_view precision, const ir::Target& device);

}  // namespace gingham
