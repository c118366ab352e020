#pragma once

#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// After the first stage of a chain, the others run once for each slice of the block.
struct TileFusion {
  Axis slice;
  /// The local memory that each stage may take beside the chain's own tiles.
  int64_t stage_bytes = 0;
  /// If set, a block's slices are shared among work-groups, each of which runs the first stage for itself.
  std::optional<int64_t> slices_per_group;
  /// The last stage runs only once, after all slices.
  bool concludes = false;

  bool repeats(size_t stage, size_t stages) const { return stage > 0 && stage + concludes < stages; }
};

/// Stages that run one after another, all at once or a block at a time.
struct Pipeline {
  std::vector<Stage> stages;
  /// The stages use this to say which block they work on.
  std::optional<Axis> block;
  /// If set, a work-group takes a block through all the stages, which pass on their results in its local
  /// memory. Otherwise each stage is launched for each block.
  std::optional<TileFusion> chain;
};

}  // namespace gingham::codegen
