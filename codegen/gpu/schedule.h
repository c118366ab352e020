#pragma once

#include "codegen/schedule/schedule.h"

namespace gingham::codegen {

/// The schedule of a map or a reduction on a GPU, or on a CPU that runs work-items as lanes. Its axes are in
/// order, and its results laid out.
MapSchedule schedule_map_for_gpu(const Stage& stage, const Context& context);

/// Whether a GPU gains from tiling this contraction through local memory.
bool fills_gpu_tiles(const Contraction& contraction);

/// Orders the depth as the left operand's memory runs, and packs the weights in that order, which suits every
/// schedule.
void pack_for_gpu(Contraction& contraction, const Context& context);

/// The best few GpuContractions, the best first.
std::vector<Schedule> rank_gpu_contraction(const Contraction& contraction, const Context& context);

/// If a contraction's tiles alone would leave the GPU idle, makes its depth one axis and returns the length
/// of the parts to split that into (split-K). The weights are packed first, so that plans which split
/// differently share them.
std::optional<int64_t> flatten_depth_for_gpu(Stage& stage, const Context& context);

/// The best few GpuAttentions, the best first, for a kernel that ends with the stores of `mixing`. There are
/// none if no tile fits the device.
std::vector<Schedule> rank_gpu_attention(const AttentionFormula& formula, const Stage& mixing,
                                         const Target& target);

}  // namespace gingham::codegen
