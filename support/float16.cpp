#include "support/float16.h"

#include <cstring>

#include "support/numbers.h"

namespace gingham {
namespace {

// The choice among clones is made before ThreadSanitizer has started, which crashes it.
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define GINGHAM_NO_CLONES
#endif
#endif

#if defined(__x86_64__) && !defined(GINGHAM_NO_CLONES)
__attribute__((target_clones("arch=x86-64-v3", "default")))
#endif
void encode_float16(std::span<const float> values, std::byte* out) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto half = static_cast<_Float16>(values[i]);
    std::memcpy(out + 2 * i, &half, 2);
  }
}

}  // namespace

void encode_16_bits(DType dtype, std::span<const float> values, std::byte* out) {
  if (dtype == DType::Float16) return encode_float16(values, out);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint16_t pattern = encode_16_bits(dtype, values[i]);
    std::memcpy(out + 2 * i, &pattern, 2);
  }
}

}  // namespace gingham
