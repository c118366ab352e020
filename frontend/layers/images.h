#pragma once

#include "frontend/layers/call.h"
#include "frontend/ops/resize.h"

namespace gingham::frontend::layers {

/// The input in the type that resizing gives: from Keras 3.6 integers are rounded back to theirs.
Value resized_input(Call& call);

/// What `tf.image.resize` does for the method that a setting names; null is "bilinear".
ops::Resizing tensorflow_resizing(const Setting& method, bool antialias);

}  // namespace gingham::frontend::layers
