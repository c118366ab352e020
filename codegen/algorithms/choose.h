#pragma once

#include "codegen/algorithms/pipeline.h"

namespace gingham::codegen {

/// Rewrites a fused stage as the stages that compute it best on the target.
Pipeline choose_algorithm(Stage stage, const Context& context);

}  // namespace gingham::codegen
