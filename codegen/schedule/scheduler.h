#pragma once

#include "codegen/task.h"

namespace gingham::codegen {

/// Gives each task its kernels: it chooses an algorithm, orders the axes of each stage, lays out its results,
/// picks a schedule and packs the weights for it. A stage takes the schedule that its cost model rates best,
/// unless `choices` wants another.
///
/// These decisions are one pass because each stage's depend on the layouts that the stages before it chose.
void schedule_tasks(Tasks& tasks, const Context& context, ScheduleChoices* choices);

}  // namespace gingham::codegen
