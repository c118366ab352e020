#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// For a device that computes 64-bit integers in 32 bits: adds a check to each formula in which one could
/// outgrow that, so that the run fails rather than giving another number. See index_checks.h.
Graph check_narrow_integers(Graph graph);

}  // namespace gingham::ir
