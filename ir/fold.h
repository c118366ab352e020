#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Writes the elements of a value that follows from constants alone, from row-major position `first` on,
/// until `out` is full. This is how weights are scaled and packed on their way to a device, so it works a row
/// at a time on all cores. `stored` is the value's type, or a narrower one of the same kind.
void fold_into(const Value& value, DType stored, int64_t first, std::span<std::byte> out);

}  // namespace gingham::ir
