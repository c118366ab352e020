#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Rewrites each Scan and Sort as parallel Computes. A scan takes linear work, and a long sort takes log n
/// merges.
Values expand_scans_and_sorts(const Values& outputs);

}  // namespace gingham::ir
