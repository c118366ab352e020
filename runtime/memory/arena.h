#pragma once

#include <numeric>

#include "codegen/program.h"

namespace gingham::runtime {

/// The first and the last step at which a memory holds something that matters.
struct Lifetime {
  int64_t first = INT64_MAX, last = -1;
};

/// For each of the program's memories. Inputs are live from before the first step, and outputs after the
/// last.
std::vector<Lifetime> find_lifetimes(const codegen::Program& program);

struct ArenaLayout {
  struct Place {
    size_t block = 0;
    int64_t offset = 0;
  };

  int64_t bytes() const { return std::reduce(blocks.begin(), blocks.end()); }

  std::vector<Place> places;
  /// The size of each allocation; there are several only where one cannot hold everything.
  std::vector<int64_t> blocks;
};

/// Places memories so that no two that are live together overlap. Those of size 0 get no place.
ArenaLayout lay_out_arena(const std::vector<int64_t>& sizes, const std::vector<Lifetime>& lifetimes,
                          const ir::Limits& limits);

/// Every memory starts at a multiple of this: at least a cache line, which also suits any vector.
inline int64_t memory_alignment(const ir::Limits& limits) {
  return std::max<int64_t>(limits.binding_alignment, 64);
}

}  // namespace gingham::runtime
