#pragma once

#include <gingham/device.h>
#include <gingham/device_tensor.h>
#include <gingham/error.h>
#include <gingham/graph_builder.h>
#include <gingham/io.h>
#include <gingham/layers.h>
#include <gingham/log.h>
#include <gingham/model.h>
#include <gingham/picture.h>
#include <gingham/session.h>
#include <gingham/text.h>
#include <gingham/tile.h>

namespace gingham {

/// "0.1.0".
GINGHAM_API std::string_view version();

}  // namespace gingham
