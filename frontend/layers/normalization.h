#pragma once

#include "frontend/layers/call.h"

namespace gingham::frontend::layers {

/// x / max(‖x‖, least), with the Euclidean norm over `axes`.
Value unit_length(const Value& x, const std::vector<int>& axes, double least);

}  // namespace gingham::frontend::layers
