#pragma once

#include "codegen/schedule/schedule.h"

namespace gingham::codegen {

/// The schedule of a map or a reduction on a native CPU. Its axes are in order, and its results laid out.
MapSchedule schedule_map_for_cpu(const Stage& stage, const Context& context);

/// The best few CpuContractions, the best first.
std::vector<Schedule> rank_cpu_contraction(const Contraction& contraction, const Context& context);

/// Fills in the operands of the chosen schedule: packs weights tile by tile, and schedules the copies of
/// staged operands.
void pack_operands(CpuContraction& schedule, const Contraction& contraction, const Context& context);

}  // namespace gingham::codegen
