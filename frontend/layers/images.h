#pragma once

#include "frontend/layers/call.h"
#include "frontend/ops/resize.h"

namespace gingham::frontend::layers {

/// What `tf.image.resize` does for the method that a setting names; null is "bilinear".
ops::Resizing tensorflow_resizing(const Setting& method, bool antialias);

}  // namespace gingham::frontend::layers
