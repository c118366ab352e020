#pragma once

#include <gingham/tensor.h>

namespace gingham::testing {

/// Seeded values: floats uniform in [-1, 1], integers in [0, 9], or either truth value.
Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype = DType::Float32);

/// ‖got − want‖ / ‖want‖. Infinite when the shapes differ, or a NaN or an infinity is in only one of them.
double relative_error(const Tensor& got, const Tensor& want);

}  // namespace gingham::testing
