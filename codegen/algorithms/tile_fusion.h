#pragma once

#include "codegen/algorithms/pipeline.h"
#include "codegen/gpu/attention.h"

namespace gingham::codegen {

using ChainedStep = std::variant<Stage, Control, Pipeline, GpuAttention>;

/// Puts a chain in place of stages that gain from passing their results on through local memory. Without
/// `merge`, it leaves them as they are.
std::vector<ChainedStep> fuse_tiles(Fused fused, const Context& context, bool merge);

}  // namespace gingham::codegen
