#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace gingham::codegen {

/// One number for each axis of a grid of tiles. Three serve a batch, rows and columns.
using PerGridAxis = std::array<int64_t, 3>;

/// What a tile holds of one dimension of a tensor. It may reach past either end.
struct Span {
  int64_t start = 0, size = 0;
  /// How far the start moves from one tile to the next.
  PerGridAxis steps{};

  int64_t start_at(const PerGridAxis& tile) const {
    return start + steps[0] * tile[0] + steps[1] * tile[1] + steps[2] * tile[2];
  }
  bool operator==(const Span&) const = default;
};

using Box = std::vector<Span>;

inline Box whole_box(const std::vector<int64_t>& shape) {
  Box box;
  for (const int64_t size : shape) box.push_back({0, size});
  return box;
}

inline int64_t tile_count(const PerGridAxis& counts) { return counts[0] * counts[1] * counts[2]; }

}  // namespace gingham::codegen
