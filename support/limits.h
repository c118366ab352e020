#pragma once

#include <cstdint>
#include <span>
#include <vector>

// What a model or a file may ask for. docs/safety.md states these.

namespace gingham {

constexpr int64_t kMostAxes = 32;
/// Kernels count along an axis in 32 bits.
constexpr int64_t kLongestAxis = INT32_MAX;
constexpr int64_t kMostElements = int64_t{1} << 40;
constexpr int64_t kMostUnpackedBytes = int64_t{16} << 30;

/// Throws an Error if no tensor may have this shape. An axis of size 0 excuses none of the others.
void check_shape(std::span<const int64_t> shape);

/// The same for a table that is filled on the host from a model's settings alone. Returns the shape.
std::vector<int64_t> table_shape(std::vector<int64_t> shape);

/// For nodes or calls of layers, with functions, nested models, sequences and unrolled loops written out.
void check_node_count(int64_t count);

[[noreturn]] void fail_overflow();

// Arithmetic on sizes and positions. Each throws an Error unless the result and its negative fit.

inline int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a) || a == INT64_MIN) fail_overflow();
  return a;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a) || a == INT64_MIN) fail_overflow();
  return a;
}

/// How much the compressed or sparse parts of one file may still unpack to.
class UnpackAllowance {
 public:
  explicit UnpackAllowance(uint64_t file_bytes);

  int64_t limit() const { return static_cast<int64_t>(limit_); }
  /// Throws an Error if that much is not left. Call it before allocating.
  void take(uint64_t bytes);

 private:
  uint64_t limit_, left_;
};

}  // namespace gingham
