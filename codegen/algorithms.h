#pragma once

#include "codegen/layouts.h"

namespace gingham::codegen {

/// Stages that run one after another, all at once or a block at a time.
struct Pipeline {
  std::vector<Stage> stages;
  /// The stages use this to say which block they work on.
  std::optional<Axis> block;
  /// A work-group takes a block through all the stages, which pass on their results in its local memory.
  /// Otherwise each stage is launched for each block.
  bool local = false;
};

/// Rewrites a fused stage as the stages that compute it best on the target.
Pipeline choose_algorithm(Stage stage, const Context& context);

}  // namespace gingham::codegen
