#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Whether a value is a transpose, reshape, slice, padding, broadcast or cheap fill.
bool is_view(const Value& value);

/// Folds each view into the formulas that read it.
Values inline_views(const Values& outputs);

}  // namespace gingham::ir
