#pragma once

#include "frontend/layers/call.h"
#include "frontend/ops/window.h"

namespace gingham::frontend::layers {

/// From `strides`, `dilation_rate` and `padding`, for a window of these sizes.
ops::Sliding read_sliding(Call& call, const std::vector<int64_t>& window);

/// The window's sizes followed by two numbers of channels.
Dims kernel_shape(const std::vector<int64_t>& window, const Expr& first, const Expr& second);

}  // namespace gingham::frontend::layers
