#include "runtime/memory/arena.h"

#include <gtest/gtest.h>

#include <random>

namespace gingham::runtime {
namespace {

TEST(Arena, AChainNeedsRoomForTwoTensors) {
  const ArenaLayout layout = lay_out_arena({1024, 1024, 1024, 1024}, {{0, 1}, {1, 2}, {2, 3}, {3, 4}}, {});
  EXPECT_EQ(layout.blocks, std::vector<int64_t>{2048});
}

TEST(Arena, TensorsThatAreLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  const ir::Limits limits{.allocation_bytes = 20000};
  std::vector<int64_t> sizes;
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < 200; ++i) {
    const auto first = static_cast<int64_t>(random() % 100);
    sizes.push_back(1 + static_cast<int64_t>(random() % 9000));
    lifetimes.push_back({first, first + static_cast<int64_t>(random() % 12)});
  }
  const ArenaLayout layout = lay_out_arena(sizes, lifetimes, limits);
  for (size_t a = 0; a < sizes.size(); ++a) {
    const auto [block, offset] = layout.places[a];
    EXPECT_EQ(offset % limits.binding_alignment, 0);
    EXPECT_LE(offset + sizes[a], std::min(layout.blocks[block], limits.allocation_bytes));
    for (size_t b = 0; b < a; ++b) {
      const bool together =
          lifetimes[a].first <= lifetimes[b].last && lifetimes[b].first <= lifetimes[a].last;
      const bool overlap = layout.places[b].block == block && offset < layout.places[b].offset + sizes[b] &&
                           layout.places[b].offset < offset + sizes[a];
      EXPECT_FALSE(together && overlap) << a << " and " << b;
    }
  }
}

}  // namespace
}  // namespace gingham::runtime
