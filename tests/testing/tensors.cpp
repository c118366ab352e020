#include "testing/tensors.h"

#include <cmath>
#include <limits>
#include <random>

namespace gingham::testing {

Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> real(-1, 1);
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_float(dtype)) {
      tensor.set_real(i, real(engine));
    } else {
      tensor.set_integer(i, static_cast<int64_t>(engine() % (dtype == DType::Bool ? 2 : 10)));
    }
  }
  return tensor;
}

double relative_error(const Tensor& got, const Tensor& want) {
  constexpr double kMismatch = std::numeric_limits<double>::infinity();
  if (got.shape() != want.shape()) return kMismatch;
  double difference = 0, norm = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = got.real(i), b = want.real(i);
    if (std::isfinite(a) && std::isfinite(b)) {
      difference += (a - b) * (a - b);
      norm += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return kMismatch;
    }
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace gingham::testing
