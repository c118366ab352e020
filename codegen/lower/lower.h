#pragma once

#include "codegen/lower/loop_nest.h"
#include "codegen/task.h"

namespace gingham::codegen {

/// Writes a scheduled kernel in the kernel IR. All choices have been made by then, and all weights packed.
BoundKernel lower(const ScheduledKernel& kernel, const Context& context);

/// Appends the statements of a map or a contraction. With `whole_grid` it is spread over the kernel's
/// work-groups; without, the current work-group does all of it.
void lower_stage(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, bool whole_grid);

// Each of these appends the statements for one block of a stage.
void lower_block(KernelBuilder& builder, const Stage& stage, const MapSchedule& schedule, LoopNest& nest);
void lower_block(KernelBuilder& builder, const Stage& stage, const CpuContraction& schedule, LoopNest& nest);
void lower_block(KernelBuilder& builder, const Stage& stage, const GpuContraction& schedule, LoopNest& nest);

// These lower a whole kernel.
BoundKernel lower_tile_fusion(const ScheduledKernel& kernel, const Context& context);
BoundKernel lower_gpu_attention(const Pipeline& pipeline, const GpuAttention& schedule,
                                const Context& context);

}  // namespace gingham::codegen
