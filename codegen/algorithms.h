#pragma once

#include "codegen/layouts.h"

namespace gingham::codegen {

/// Rewrites a fused stage as the stages that compute it best on the target.
std::vector<Stage> choose_algorithm(Stage stage, const Context& context);

/// Leaves an ordered stage with `length` of its inner points, and returns the axis that says which.
Axis slice_inner_axes(Stage& stage, int64_t length);

}  // namespace gingham::codegen
