#pragma once

#include <gingham/dtype.h>

namespace gingham {

/// The value that an integer or bool type keeps of `value`: its low bits, or whether it is not zero.
int64_t wrap_integer(DType dtype, int64_t value);

/// Drops the fraction. NaN gives 0, and a value beyond 64 bits gives the nearest end.
int64_t truncate_real(DType dtype, double value);

/// The nearest value of a float type, ties to even.
double round_real(DType dtype, double value);

uint16_t encode_16_bits(DType dtype, double value);
float decode_16_bits(DType dtype, uint16_t pattern);

/// For b != 0.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a - floor_div(a, b) * b; }

/// For b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace gingham
