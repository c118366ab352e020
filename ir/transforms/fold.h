#pragma once

#include <gingham/error.h>

#include "ir/graph.h"

namespace gingham::ir {

/// Thrown when float32 weights are too large for the 16-bit type that they are to be stored as, or all so
/// small that it keeps few of their digits.
struct OutOfRange : Error {
  explicit OutOfRange(Value value) : Error("weights do not fit 16 bits"), weights(std::move(value)) {}

  Value weights;
};

/// Writes the elements of a value that follows from constants alone, from row-major position `first` on,
/// until `out` is full. This is how weights are scaled and packed on their way to a device, so it works a
/// block at a time on all cores. `stored` is the value's type, or a narrower one of the same kind.
void fold_into(const Value& value, DType stored, int64_t first, std::span<std::byte> out);

}  // namespace gingham::ir
