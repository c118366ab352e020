#pragma once

#include "codegen/layouts.h"

namespace gingham::codegen {

/// After the first stage of a chain, the others run once for each slice of the block. A block's slices may be
/// shared among several work-groups, each of which then runs the first stage for itself.
struct Chain {
  Axis slice;
  int64_t slices_per_group = 1;
};

/// Stages that run one after another, all at once or a block at a time.
struct Pipeline {
  std::vector<Stage> stages;
  /// The stages use this to say which block they work on.
  std::optional<Axis> block;
  /// If set, a work-group takes a block through all the stages, which pass on their results in its local
  /// memory. Otherwise each stage is launched for each block.
  std::optional<Chain> chain;
};

/// Rewrites a fused stage as the stages that compute it best on the target.
Pipeline choose_algorithm(Stage stage, const Context& context);

}  // namespace gingham::codegen
