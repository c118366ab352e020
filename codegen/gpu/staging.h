#pragma once

#include "codegen/lower/kernel_builder.h"

namespace gingham::codegen {

/// How a group's threads read a factor of a contraction. Each takes four elements at a time.
struct AccessPattern {
  /// Whether the four run along the depth, or along the factor's own axes: its rows or its columns.
  bool four_along_depth;
  /// Likewise for neighbouring threads.
  bool threads_along_depth;
  /// The four are one aligned load.
  bool whole;
};

/// The pattern that follows the factor's memory.
AccessPattern access_pattern(const Expr& factor, const Axes& own, const Axes& depth, const Context& context);

/// Moves a factor from global to local memory, a chunk of the depth at a time. A chunk waits in registers on
/// its way, so that its loads are in flight while the one before it is multiplied.
class Staging {
 public:
  struct Shape {
    /// Along the own axes and along the depth; multiples of 4.
    int64_t width, chunk;
    int64_t buffers;
    /// The tile is float16, for matrix units.
    bool for_matrices = false;
  };

  /// Bytes of local memory, at most.
  static int64_t bytes(const Shape& shape);

  /// `first` is the tile's first place along the own axes.
  Staging(KernelBuilder& builder, Expr factor, Axes own, Axes depth, Expr first, const Shape& shape);

  const Shape& shape() const { return shape_; }
  Expr chunks() const { return ceil_div(points(depth_), shape_.chunk); }

  /// Starts the loads of a chunk.
  void fetch(const Expr& chunk);
  /// Stores the chunk that was fetched last.
  void publish(const Expr& chunk) const;

  /// Vectors of a published chunk, which start at these elements.
  std::vector<Expr> vectors(const Expr& chunk, const Expr& step, const Dims& starts, int64_t lanes) const;
  /// Loads the matrix that starts there.
  void load(int matrix, Matrix use, const Expr& chunk, const Expr& step, const Expr& element) const;

  int64_t elements() const { return count_hint(tile_); }
  /// A tile for after the last chunk, in this one's memory if that is large enough.
  Value reuse(const Dims& shape) const;

 private:
  /// One load of a thread.
  struct Access {
    Expr step, element;
    /// Whether the thread is the one to store it.
    Expr wanted;
    std::optional<Expr> held;
  };

  Expr for_access(const Expr& value, const Access& access, const Expr& chunk) const;
  Dims index(const Expr& chunk, const Expr& step, const Expr& element) const;

  KernelBuilder& builder_;
  /// The factor, and the part of it that waits in registers.
  Expr factor_, streamed_;
  Axes own_, depth_;
  Expr first_;
  Shape shape_;
  AccessPattern pattern_;
  /// The neighbouring elements that a thread takes at once.
  int64_t run_;
  Value tile_;
  std::vector<Access> accesses_;
};

/// Takes factors of one depth through local memory together, and calls `multiply` when a chunk is there.
void for_each_chunk(KernelBuilder& builder, const std::vector<Staging*>& factors,
                    const std::function<void(const Expr& chunk)>& multiply);

}  // namespace gingham::codegen
