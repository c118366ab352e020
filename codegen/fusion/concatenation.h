#pragma once

#include "codegen/stage.h"

namespace gingham::codegen {

/// A tensor, and where its first element lies in a concatenation.
struct Part {
  Value value;
  Dims origin;

  bool operator==(const Part&) const = default;
};

/// The parts of a formula that chooses between tensors by ranges of one axis; none for any other formula.
std::vector<Part> concatenated_parts(const Compute& formula);

}  // namespace gingham::codegen
