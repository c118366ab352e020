// The lowering of contractions on GPUs: both factors pass through local memory in chunks of the depth, and
// the sums stay in the threads' registers or in the subgroups' matrices.

#include "codegen/gpu/register_tile.h"
#include "codegen/gpu/staging.h"
#include "codegen/lower/lower.h"

namespace gingham::codegen {
namespace {

/// Where a vector or matrix of one thread or subgroup starts in a tile.
Expr start(const Tiling& tiling, const Expr& thread, const Expr& number) {
  return (thread + number * tiling.threads) * tiling.vector;
}

Dims starts(const Tiling& tiling, const Expr& thread) {
  Dims all;
  for (int64_t i = 0; i < tiling.unroll; ++i) all.push_back(start(tiling, thread, i));
  return all;
}

class ChunkLowering {
 public:
  ChunkLowering(KernelBuilder& builder, const Stage& stage, const GpuContraction& schedule,
                const LoopNest& nest)
      : builder_(builder),
        stage_(stage),
        schedule_(schedule),
        rows_(schedule.dimensions[kRows]),
        columns_(schedule.dimensions[kColumns]),
        axes_{nest.axes(kBatch), nest.axes(kRows), nest.axes(kColumns), stage.reductions[0].axes},
        batch_(nest.position(kBatch, nest.tile(kBatch), 0)),
        top_(nest.tile(kRows) * rows_.tile()),
        side_(nest.tile(kColumns) * columns_.tile()),
        left_(staging(0, axes_.rows, top_, rows_)),
        right_(staging(1, axes_.columns, side_, columns_)) {}

  void in_registers() {
    const int64_t slices = schedule_.sweep.threads, steps = schedule_.chunk / slices;
    const Expr slice = builder_.thread() / (builder_.threads() / slices);
    const auto [down, across] = place_of(builder_.thread() % (builder_.threads() / slices));
    const Dims rows = starts(rows_, down), columns = starts(columns_, across);
    std::vector<Expr> sums;
    std::vector<FourSums> results;
    for (const Expr& row : rows) {
      for (int64_t i = 0; i < rows_.vector; ++i) {
        for (const Expr& column : columns) {
          sums.push_back(builder_.declare(Expr::integer(stage_.reductions[0].term[0].type(), 0), 4));
          results.push_back({top_ + row + i, side_ + column, sums.back()});
        }
      }
    }
    for_each_chunk(builder_, {&left_, &right_}, [&](const Expr& chunk) {
      builder_.unrolled_loop(steps, [&](const Expr& own) {
        const Expr step = slice * steps + own;
        add_outer_product(builder_, left_.vectors(chunk, step, rows, rows_.vector), rows_.vector,
                          right_.vectors(chunk, step, columns, 4), sums);
      });
    });
    if (slices > 1) return merge_and_store(sums, slice, down, across);
    store_sums(builder_, stage_, axes_, batch_, results);
  }

  void in_matrices() {
    const int64_t size = schedule_.sweep.threads, depth = builder_.context().target.features.matrix_shape[2];
    const Expr subgroup = builder_.thread() / size;
    const Dims rows = starts(rows_, subgroup / columns_.threads);
    // A subgroup's matrices are neighbours, so that its stores fill cache lines.
    Dims columns;
    for (int64_t i = 0; i < columns_.unroll; ++i)
      columns.push_back((subgroup % columns_.threads * columns_.unroll + i) * columns_.vector);
    const int left = builder_.declare_matrix(Matrix::Left);
    std::vector<int> rights, sums;
    for (size_t i = 0; i < columns.size(); ++i) rights.push_back(builder_.declare_matrix(Matrix::Right));
    for (size_t i = 0; i < rows.size() * columns.size(); ++i)
      sums.push_back(builder_.declare_matrix(Matrix::Sum));

    for_each_chunk(builder_, {&left_, &right_}, [&](const Expr& chunk) {
      builder_.unrolled_loop(schedule_.chunk / depth, [&](const Expr& step) {
        for (size_t i = 0; i < columns.size(); ++i)
          right_.load(rights[i], Matrix::Right, chunk, step * depth, columns[i]);
        for (size_t i = 0; i < sums.size(); ++i) {
          if (i % columns.size() == 0)
            left_.load(left, Matrix::Left, chunk, step * depth, rows[i / columns.size()]);
          builder_.multiply_matrices(sums[i], left, rights[i % columns.size()]);
        }
      });
    });

    // Which thread holds which element of a matrix is the driver's secret, so sums leave through local
    // memory.
    const Value tile = builder_.context().layouts.add_tile(
        DType::Float32, {rows_.threads * columns_.threads, rows_.vector, columns_.vector});
    std::vector<FourSums> mine;
    for (size_t i = 0; i < sums.size(); ++i) {
      builder_.move_matrix(sums[i], tile, {subgroup, 0, 0}, false);
      builder_.subgroup_barrier();
      for (int64_t first = 0; first < rows_.vector * columns_.vector; first += 4 * size) {
        const Expr place = builder_.thread() % size * 4 + first, row = place / columns_.vector,
                   column = place % columns_.vector;
        const Expr value = tile(subgroup, min(row, rows_.vector - 1), column + lane_axis(4));
        mine.push_back({top_ + rows[i / columns.size()] + row, side_ + columns[i % columns.size()] + column,
                        builder_.declare(cast(stage_.reductions[0].term[0].type(), value), 4),
                        row < rows_.vector});
      }
      builder_.subgroup_barrier();
    }
    store_sums(builder_, stage_, axes_, batch_, mine);
  }

 private:
  /// Where a thread of a slice is, down and across. A subgroup is eight threads wide. Its reads of local
  /// memory then each cover the banks at most once, and its stores fill whole cache lines. NVIDIA serves such
  /// reads twice as fast if each four threads form a square.
  std::pair<Expr, Expr> place_of(const Expr& thread) const {
    const int64_t wide = std::min<int64_t>(columns_.threads, 8), pair = std::min<int64_t>(rows_.threads, 2);
    const Dims place = unflatten_index(thread, {columns_.threads / wide, rows_.threads / pair, wide, pair});
    return {place[1] * pair + place[3], place[0] * wide + place[2]};
  }

  /// Adds up the slices in rounds. All of them put down as many sums as there is room for, and each finishes
  /// its share of those. Results are stored in their round, since PoCL 7 would put off reading them.
  void merge_and_store(const std::vector<Expr>& sums, const Expr& slice, const Expr& down,
                       const Expr& across) {
    const int64_t slices = schedule_.sweep.threads, threads = builder_.threads() / slices;
    int64_t count = std::ssize(sums);
    while (count > slices && 4 * count * builder_.threads() > right_.elements()) count /= 2;
    const Value tile = right_.reuse({slices, count, threads, 4});
    const Expr thread = builder_.thread() % threads, lane = lane_axis(4);
    for (int64_t first = 0; first < std::ssize(sums); first += count) {
      builder_.barrier();
      for (int64_t i = 0; i < count; ++i) builder_.store(tile, {slice, i, thread, lane}, sums[first + i]);
      builder_.barrier();
      std::vector<FourSums> mine;
      for (int64_t i = 0; i < count; i += slices) {
        Expr sum = tile(0, slice + i, thread, lane);
        for (int64_t other = 1; other < slices; ++other) sum = sum + tile(other, slice + i, thread, lane);
        const Dims which = unflatten_index(slice + first + i, {rows_.unroll, rows_.vector, columns_.unroll});
        mine.push_back({top_ + start(rows_, down, which[0]) + which[1],
                        side_ + start(columns_, across, which[2]), builder_.declare(sum, 4)});
      }
      store_sums(builder_, stage_, axes_, batch_, mine);
    }
    if (builder_.in_loop()) builder_.barrier();
  }

  Staging staging(size_t factor, const Axes& own, const Expr& first, const Tiling& tiling) const {
    return {builder_, substitute(stage_.reductions[0].term[0].arg(factor), axes_.batch, batch_),
            own,      axes_.depth,
            first,    {tiling.tile(), schedule_.chunk, schedule_.buffers, schedule_.matrices}};
  }

  KernelBuilder& builder_;
  const Stage& stage_;
  const GpuContraction& schedule_;
  const Tiling &rows_, &columns_;
  Contraction axes_;
  Dims batch_;
  /// The tile's first row and column.
  Expr top_, side_;
  Staging left_, right_;
};

}  // namespace

void lower_block(KernelBuilder& builder, const Stage& stage, const GpuContraction& schedule, LoopNest& nest) {
  nest.for_each_tile([&] {
    ChunkLowering lowering(builder, stage, schedule, nest);
    schedule.matrices ? lowering.in_matrices() : lowering.in_registers();
  });
}

}  // namespace gingham::codegen
