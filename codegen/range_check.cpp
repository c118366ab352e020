#include "codegen/range_check.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/memory/precision.h"

namespace gingham::codegen {
namespace {

bool leaves_float16(int32_t peak_bits) {
  // float16 loses digits below 2^-14, and most elements are several times smaller than the peak.
  constexpr float kLeastPeak = 0x1p-11F;
  const auto peak = std::bit_cast<float>(peak_bits);
  return peak > largest_finite(DType::Float16) || (peak > 0 && peak < kLeastPeak);
}

/// Winograd's algorithm rounds every output of a tile relative to the tile's largest input, even those
/// outputs that do not read it.
bool has_outlier(std::span<const int32_t> words, int slots) {
  // In powers of two: how far the peak may lie above the geometric mean, and the size from which the
  // transformed products may overflow. Infinity and NaN are beyond that. Pretrained ResNets have spreads of
  // 3 to 9.
  constexpr int kWidestSpread = 12, kLargest = 100, kExponentBias = 127;
  const auto total = [&](size_t part) {
    const auto sums = words.subspan(part * slots, slots);
    return std::accumulate(sums.begin(), sums.end(), int64_t{0});
  };
  const int64_t peak = std::ranges::max(words.first(slots)) >> 23;
  return peak > kExponentBias + kLargest || (peak - kWidestSpread) * total(2) > total(1);
}

}  // namespace

bool RangeCheck::is_violated(std::span<const int32_t> reports) const {
  return kind == Kind::Float16 ? leaves_float16(reports[first]) : has_outlier(reports.subspan(first), slots);
}

}  // namespace gingham::codegen
