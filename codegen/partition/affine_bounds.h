#pragma once

#include "ir/graph.h"

namespace gingham::codegen {

/// How an index follows some axes: wherever they are in range, index - Σ slope · axis lies in [low, high].
struct AffineBounds {
  std::vector<double> slopes;
  double low = 0, high = 0;
};

/// Any other variable takes all its values, and symbols are fixed at their present ones. Where the index is
/// not linear but follows from one of the axes, as a resampling's does, it is evaluated.
AffineBounds affine_bounds(const ir::Expr& index, const ir::Axes& axes);

}  // namespace gingham::codegen
