#pragma once

#include "ir/graph.h"

// Bounds inference for halos: which elements of an operand a tile of a result reads. Both the tiling for a
// CPU's cache and the tiling for a memory budget use it.

namespace gingham::codegen {

/// Bounds an index by an affine function of some axes: wherever the axes are in range, index - Σ slope · axis
/// lies in [low, high]. For the row 2 · y + k - 1 of a window of 3, the slope along y is 2, and the bounds
/// are [-1, 1].
struct AffineBounds {
  std::vector<double> slopes;
  double low = 0, high = 0;
};

/// Variables other than `axes` range over all their values. Symbols count at their present values, and no
/// guard is recorded. An index that depends on one axis but not linearly, as in a resampling, is evaluated at
/// every point.
AffineBounds affine_bounds(const ir::Expr& index, const ir::Axes& axes);

}  // namespace gingham::codegen
