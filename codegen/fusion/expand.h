#pragma once

#include "codegen/stage.h"

namespace gingham::codegen {

/// Rewrites each Scan and Sort as parallel Computes. A scan takes linear work; a long sort, log n merges.
Values expand_scans_and_sorts(const Values& outputs);

/// Folds each view (a transpose, reshape, slice, padding, broadcast or fill) into the formulas that read it.
Values inline_views(const Values& outputs);

/// Whether inline_views() writes it out in the formulas that read it.
bool is_view(const ir::Value& value);

}  // namespace gingham::codegen
