#pragma once

#include "codegen/lower/kernel_builder.h"
#include "codegen/schedule/schedule.h"

namespace gingham::codegen {

/// Covers a stage's axes as a schedule says: by blocks, each a work-group's share; by tiles within a block;
/// and by each thread's points within a tile.
///
/// No tile reaches past an edge where that can be helped. The last tile is moved back, or its outer elements
/// are clamped, so some points are computed twice and loads need no masks.
class LoopNest {
 public:
  /// One of a thread's points: a vector along the last dimension, if that has lanes.
  struct Point {
    Dims position;
    /// Whether it is this thread's to store.
    Expr valid;
  };

  /// With `whole_grid`, blocks are work-groups; without, this work-group loops over all of them.
  LoopNest(KernelBuilder& builder, const Axes& axes, const LoopSchedule& schedule, bool whole_grid);

  void for_each_block(const std::function<void()>& body);
  void for_each_tile(const std::function<void()>& body);
  /// The block's tiles along one dimension alone.
  void for_each_tile_along(size_t dimension, const std::function<void()>& body);

  const Axes& axes(size_t dimension) const { return dimensions_[dimension].axes; }
  const Expr& tile_count(size_t dimension) const { return dimensions_[dimension].tiles; }
  /// The block's first tile, and the tile at hand.
  const Expr& first_tile(size_t dimension) const { return dimensions_[dimension].first; }
  /// How many tiles a block has, unless it is the last.
  const Expr& block_tiles(size_t dimension) const { return dimensions_[dimension].serial; }
  const Expr& tile(size_t dimension) const { return dimensions_[dimension].tile; }

  /// The place in a tile of this thread's element number `unrolled`, its lane included.
  Expr element(size_t dimension, const Expr& unrolled) const;
  /// The axes' values for a place in a tile.
  Dims position(size_t dimension, const Expr& tile, const Expr& element) const;

  /// The point with these numbers of elements, one for each dimension, in the tile at hand.
  Point point(const Dims& unrolled) const;
  /// All of them, in row-major order.
  std::vector<Point> points() const;

  /// This thread's number among those that share a sweep.
  const Expr& sweep_thread() const { return sweep_thread_; }

 private:
  struct Dimension {
    Tiling tiling;
    Axes axes;
    Expr size, tiles, blocks, serial, thread, first, tile;
  };

  void loop_over_tiles(const std::vector<size_t>& order, size_t depth, const std::function<void()>& body);
  void loop_over_blocks(size_t dimension, const std::function<void()>& body);

  KernelBuilder& builder_;
  const LoopSchedule& schedule_;
  bool whole_grid_;
  std::vector<Dimension> dimensions_;
  Expr sweep_thread_;
};

/// What a sweep's body gets: the axes' values, and whether that point exists and has not been seen before.
using SweepBody = std::function<void(const Dims& position, const Expr& valid)>;

/// Runs `body` over all points of some reduced or inner axes, shared among threads and lanes as `tiling`
/// says. `indices` is what the body computes from them, which decides the axes that one counter can serve.
void sweep(KernelBuilder& builder, const Axes& axes, const std::vector<Expr>& indices, const Tiling& tiling,
           const Expr& thread, const SweepBody& body);

}  // namespace gingham::codegen
