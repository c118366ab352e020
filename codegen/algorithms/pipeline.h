#pragma once

#include "codegen/algorithms/attention.h"

namespace gingham::codegen {

/// Stages that share one CPU kernel and pass tiles of their results on through local memory. A work-group
/// runs the first stage once for its block, and then the others once for each slice of the block.
struct TileFusion {
  Axis slice;
  /// The local memory that each stage may use in addition to the tiles between the stages.
  int64_t stage_bytes = 0;
  /// If set, a block's slices are shared among work-groups, each of which runs the first stage for itself.
  std::optional<int64_t> slices_per_group;
  /// The last stage runs only once, after all slices.
  bool concludes = false;

  /// Whether stage number `stage` of `stages` runs for each slice.
  bool repeats(size_t stage, size_t stages) const { return stage > 0 && stage + concludes < stages; }
};

/// Stages that run one after another, either on all their points or a block at a time.
struct Pipeline {
  std::vector<Stage> stages;
  /// The number of the block that the stages work on.
  std::optional<Axis> block;
  /// If set, a work-group takes a block through all the stages. Otherwise each stage is launched for each
  /// block.
  std::optional<TileFusion> fusion;
  /// If set, the only stage is attention's second product on a GPU, and its kernel computes the scores and
  /// their softmax as it goes.
  std::optional<AttentionFormula> attention;
};

}  // namespace gingham::codegen
