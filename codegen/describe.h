#pragma once

#include <gingham/report.h>
#include "codegen/task.h"

namespace gingham::codegen {

/// The kind, the layers, the schedule and the amount of work of a kernel.
KernelReport describe(const ScheduledKernel& kernel);

}  // namespace gingham::codegen
