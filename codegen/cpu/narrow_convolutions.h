#pragma once

#include "codegen/memory/layouts.h"

namespace gingham::codegen {

// Rewrites for convolutions that have too few channels to fill a CPU's vector. Each leaves any other stage as
// it is.

/// Where each group has a few input channels and as many outputs, this joins the groups and their outputs
/// into one axis. A vector then covers several groups, and the stage is no longer a contraction.
void join_narrow_groups(Stage& stage, const Context& context);

/// Makes the stage read its windows from a padded copy of the input, which needs no bounds checks and so no
/// staging. Returns the stage that makes the copy.
std::optional<Stage> pad_input(Stage& stage, const Context& context);

}  // namespace gingham::codegen
