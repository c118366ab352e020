#include "support/limits.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/fail.h"
#include "support/sizes.h"
#include "support/text.h"

namespace gingham {

void check_shape(std::span<const int64_t> shape) {
  if (std::ssize(shape) > kMostAxes)
    fail("a tensor has {} axes, more than the limit of {}", shape.size(), kMostAxes);
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("a tensor cannot have the negative size {}", size);
    if (size > kLongestAxis) fail("an axis has {} elements, more than the limit of 2^31 - 1", size);
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (elements > kMostElements)
    fail("a tensor of shape {} has more elements than the limit of 2^40", fmt::join(shape, "x"));
}

std::vector<int64_t> table_shape(std::vector<int64_t> shape) {
  check_shape(shape);
  if (element_count(shape) > 1 << 28)
    fail("it needs a table of shape {}, with more elements than the limit of 2^28", fmt::join(shape, "x"));
  return shape;
}

void check_node_count(int64_t count) {
  constexpr int64_t kMostNodes = 1'000'000;
  if (count > kMostNodes) fail("the model comes to more nodes than the limit of {}", kMostNodes);
}

void fail_overflow() { fail("a size or a position is too large for 64 bits"); }

UnpackAllowance::UnpackAllowance(uint64_t file_bytes) {
  // Deflate shrinks data by no more than that ratio. The rest is for sparse tensors.
  constexpr uint64_t kGreatestRatio = 1100, kAlwaysAllowed = 256 << 20;
  left_ = limit_ = std::min<uint64_t>(kAlwaysAllowed + file_bytes * kGreatestRatio, kMostUnpackedBytes);
}

void UnpackAllowance::take(uint64_t bytes) {
  if (bytes > left_) {
    fail("the file unpacks to more than {}, the limit for one of its size", size_text(limit()));
  }
  left_ -= bytes;
}

}  // namespace gingham
