#pragma once

#include <functional>
#include <numeric>
#include <span>

#include "support/numbers.h"

// For shapes that are within the limits.

namespace gingham {

inline int64_t element_count(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

inline int64_t byte_count(DType dtype, std::span<const int64_t> shape) {
  return ceil_div(element_count(shape) * bits(dtype), 8);
}

}  // namespace gingham
