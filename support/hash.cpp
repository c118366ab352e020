#include "support/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>

namespace gingham {

std::string Hash::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Hash hash_bytes(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Hash mix(Hash a, Hash b) {
  const std::array pair{a, b};
  return hash_bytes(std::as_bytes(std::span(pair)));
}

}  // namespace gingham
