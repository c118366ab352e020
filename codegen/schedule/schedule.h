#pragma once

#include <variant>
#include "codegen/algorithms/attention.h"

namespace gingham::codegen {

/// How one loop counter over some neighbouring axes is split. A tile is threads × unroll × vector elements, a
/// work-group takes `serial` tiles one after another, and the grid covers the rest.
struct Tiling {
  /// How many of the stage's axes the counter covers.
  int axes = 0;
  int64_t serial = 1, threads = 1, unroll = 1, vector = 1;

  int64_t tile() const { return threads * unroll * vector; }
};

/// The loop nest that maps, reductions and contractions have in common.
struct LoopSchedule {
  /// They take the stage's axes in order.
  std::vector<Tiling> dimensions;
  /// The loop over the reduced or inner axes: the threads that share it, the lanes along its last axis, and
  /// how many of its points are unrolled.
  Tiling sweep;
  /// Neighbouring threads differ in the sweep rather than in the last dimension.
  bool sweep_threads_adjacent = false;
  /// The serial loop over the last dimension encloses the others.
  bool last_outermost = false;

  int64_t threads() const;

  /// The values of a dimension's `axes` at an element of a tile. The last tile is moved back, or its outer
  /// elements are clamped, so that it does not reach past the edge where that can be avoided.
  Dims position(size_t dimension, const Axes& axes, const Expr& tile, const Expr& element) const;
};

/// An elementwise stage, a reduction or a scatter, on any device.
struct MapSchedule : LoopSchedule {};

/// The dimensions of a contraction's schedule.
constexpr size_t kBatch = 0, kRows = 1, kColumns = 2;

/// The loops of a contraction whose rows and columns are tiled like this.
LoopSchedule contraction_loops(const Contraction& contraction, Tiling rows, Tiling columns);

/// A contraction on a CPU: register tiles within cache blocks.
struct CpuContraction : LoopSchedule {
  /// A factor as the kernel reads it, with its weights packed tile by tile.
  struct Operand {
    /// The block's first tile along the rows or the columns, the current tile, and an element of that.
    Axis first, tile, element;
    /// An expression of these, of the batch axes and of the depth.
    Expr value;
    /// If the operand is staged, this stage copies the current tile to local memory, where `value` reads it.
    std::optional<Stage> copy;
    MapSchedule copy_schedule;

    void rewrite(Rewriter rewriter) {
      value = rewriter(value);
      if (copy) copy->rewrite(std::move(rewriter));
    }
  };

  /// Whether each operand is copied to local memory first.
  bool stage_left = false, stage_right = false;
  /// The next tile of weights is fetched while this one is in use.
  bool prefetch = false;
  /// A block takes the depth slab by slab, and keeps its sums in local memory in between; see cpu/slabs.h.
  bool slabs = false;
  /// The left and the right one. Only the chosen schedule has them; see pack_operands().
  std::vector<Operand> operands;
};

/// A contraction on a GPU. Both operands pass through local memory, a chunk of the depth at a time, and each
/// of `sweep.threads` slices of the work-group multiplies its share of the chunk.
struct GpuContraction : LoopSchedule {
  /// Matrix units multiply. A dimension's `vector` is then a side of their matrices and its `threads` are
  /// subgroups, of `sweep.threads` each.
  bool matrices = false;
  /// The length of a chunk, and how many chunks local memory holds: 1 or 2.
  int64_t chunk = 0, buffers = 1;
};

/// Attention as one GPU kernel. A thread has four queries, and keeps their scores and sums in registers.
struct GpuAttention {
  /// Threads along the queries, and along the keys or the features.
  int64_t down = 0, across = 0;
  /// How many keys of a slice, and how many features, each thread has. Both are multiples of 4.
  int64_t keys = 0, features = 0;

  int64_t threads() const { return down * across; }
};

/// A matrix product that is left to the device's library, with the bindings and the scalars that
/// ir/library_gemm.h describes. Only tuning chooses it.
struct LibraryGemm {
  std::vector<int> buffers;
  std::vector<Expr> arguments;
};

/// How a stage runs.
using Schedule = std::variant<MapSchedule, CpuContraction, GpuContraction, GpuAttention, LibraryGemm>;

/// `.gingham` files and the tuning cache name schedules by this text, so it must not change.
std::string to_string(const Schedule& schedule);

}  // namespace gingham::codegen
