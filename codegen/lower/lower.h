#pragma once

#include "codegen/algorithms/pipeline.h"
#include "codegen/lower/loop_nest.h"

namespace gingham::codegen {

/// Appends the statements of a scheduled stage. With `whole_grid` it is spread over the kernel's work-groups;
/// without, the work-group at hand does all of it.
void lower(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, bool whole_grid);

/// Appends a chain, with a schedule for each of its stages.
void lower_tile_fusion(KernelBuilder& builder, const Pipeline& pipeline,
                       const std::vector<Schedule>& schedules);

// The skeletons that lower() chooses from.
void lower_map_reduce(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, LoopNest& nest);
void lower_contraction(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, LoopNest& nest);
void lower_in_chunks(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, LoopNest& nest);

}  // namespace gingham::codegen
