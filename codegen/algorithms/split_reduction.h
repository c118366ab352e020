#pragma once

#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// Appends the stage to `stages`. A reduction that is long enough to lose digits, to leave cores idle or to
/// pass a driver's limit on loops becomes parts that run side by side, and a stage that merges them.
void append_split(Stage stage, const Context& context, std::vector<Stage>& stages);

}  // namespace gingham::codegen
