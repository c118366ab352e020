#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace gingham {

/// 128 bits of XXH3: wide enough to stand for the thing that was hashed.
struct Hash {
  uint64_t low = 0, high = 0;

  auto operator<=>(const Hash&) const = default;
  std::string hex() const;
};

Hash hash_bytes(std::span<const std::byte> bytes);
inline Hash hash_text(std::string_view text) { return hash_bytes(std::as_bytes(std::span(text))); }

/// Order matters: mix(a, b) differs from mix(b, a).
Hash mix(Hash a, Hash b);
inline Hash mix(Hash a, uint64_t b) { return mix(a, Hash{b, 0}); }

}  // namespace gingham

template <>
struct std::hash<gingham::Hash> {
  size_t operator()(const gingham::Hash& hash) const { return hash.low; }
};
