#pragma once

#include "dice.h"
#include "frontend/ops/elementwise.h"
#include "ir/trace.h"

namespace gingham::runtime {

/// A tensor of four axes. Floats are of the order of 1, and integers small.
struct Drawn {
  ir::Value value;
  /// Every precision holds its elements without rounding, so they may be compared, sorted or made integers.
  bool exact = false;
};

/// What a random step is made from. Its draws do not depend on sizes, so it means the same at any.
struct Pool {
  ir::Trace& trace;
  /// The type of all floats.
  DType real;
  /// Layers are wide enough for the algorithms that only large ones get.
  bool wide;
  /// The first is an exact float, and the second an integer.
  std::vector<Drawn> tensors;
  /// The names of the steps so far.
  std::string story;
};

/// One more tensor, from the last or another. Throws an Error if the step does not suit their sizes.
Drawn random_step(Pool& pool, unsigned seed);

}  // namespace gingham::runtime
