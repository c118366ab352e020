#pragma once

#include <gingham/report.h>

#include "codegen/algorithms/pipeline.h"
#include "codegen/schedule/schedule.h"

namespace gingham::codegen {

/// The kind, the layers and the amount of work of a stage.
KernelReport describe(const Stage& stage, const Schedule& schedule);
KernelReport describe(const Pipeline& chain, const std::vector<Schedule>& schedules);

}  // namespace gingham::codegen
