// The cost model of contractions on CPUs: one work-item a group, register tiles and cache blocks.

#include <algorithm>

#include "codegen/cpu/cost_model.h"
#include "codegen/cpu/schedule.h"
#include "codegen/cpu/slabs.h"
#include "codegen/schedule/axis_order.h"
#include "codegen/schedule/ranking.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

// All these constants are estimates; see cpu/cost_model.h.

/// Vector multiply-adds, or loads, that a core starts in a cycle.
constexpr double kIssueWidth = 2;
/// Cycles of one step along the depth: the latency of a multiply-add, the loop's own overhead, the streaming
/// of one vector from L2, and what a cycle of loads adds even where it overlaps.
constexpr double kLatency = 4, kLoopOverhead = 0.3, kVectorFromL2 = 1.85, kLoadOverhead = 0.1;
/// Bytes that a core gets in a cycle from its caches, and from memory.
constexpr double kCacheBytesPerCycle = 24, kMemoryBytesPerCycle = 12;
/// Bytes that staging copies in a cycle, for each lane of a vector.
constexpr double kCopiedBytesPerLane = 2;
/// Cycles to start a work-group, and to start a register tile.
constexpr double kGroupStart = 100, kTileStart = 20;
/// Cycles to store a vector of results when the tiles go along its row, and when they go down the columns.
constexpr double kStoreAlongRow = 2, kStoreDownColumn = 3;
/// The factor by which slabs slow those stores, since they read the earlier sums first.
constexpr double kSlabStores = 1.5;
/// The share of L2 that holds a block's operands, and the percentage that one tile of weights may take.
constexpr double kUsableL2 = 0.6;
constexpr int64_t kWeightsPercentOfL2 = 65;
/// The factor by which a tile of weights beyond that is slower.
constexpr double kWeightsSpill = 1.15;
/// The share of a repeated read of rows that is waited for. Rows are read in order, so the core prefetches
/// the rest.
constexpr double kExposed = 0.15;
/// The factors by which a schedule is slower if it does not stage an operand that is costly to read, or a
/// plain right operand.
constexpr double kUnstagedCostly = 3, kUnstagedPlain = 1.2;
/// A wider register tile is preferred while it takes at most this factor longer.
constexpr double kPreferWider = 1.02;
/// The most rows of a register tile, and the most where their addresses collide in L1 or each need a
/// register.
constexpr int64_t kMostTileRows = 14, kFewRows = 8;
/// A register tile is one vector wide for each this many vector registers, at most.
constexpr int64_t kRegistersPerColumn = 8;
/// Tiles of rows in a block: from how many staging the right operand pays, and up to how many prefetching
/// weights does.
constexpr int64_t kFewestTilesToStage = 4, kMostTilesToPrefetch = 64;
/// The longest loop over the depth that is unrolled, in steps.
constexpr int64_t kDepthUnroll = 4;
/// Sizes that stand for a short, a medium and a long run of a changing size. They are prime, so that no tile
/// fits by luck.
constexpr int64_t kShortSize = 11, kMediumSize = 47, kLongSize = 239;

/// The size of some axes or, if that will change between runs, a spread of sizes that a schedule should all
/// suit.
std::vector<int64_t> likely_sizes(const Axes& axes) {
  const int64_t size = std::max<int64_t>(count_hint(axes), 1);
  if (points(axes).as_integer()) return {size};
  return {std::min(size, kShortSize), std::max(size / 3, kMediumSize), std::max(size, kLongSize)};
}

/// A contraction's sizes, and the time in cycles that a schedule for it should take.
class ContractionModel {
 public:
  ContractionModel(const Contraction& contraction, const Context& context)
      : family_(context.target.family),
        batch_(count_hint(contraction.batch)),
        rows_(likely_sizes(contraction.rows)),
        columns_(likely_sizes(contraction.columns).back()),
        depth_(count_hint(contraction.depth)),
        slabs_(count_hint(Axes(contraction.depth.begin(),
                               contraction.depth.begin() + slab_axes(contraction.depth, family_)))),
        weights_(context.constants.contains(contraction.right)),
        gathers_(!weights_ &&
                 !loads_whole_vectors(contraction.right, contraction.columns, 2, context.layouts)) {}

  int64_t rows() const { return rows_.back(); }
  int64_t columns() const { return columns_; }
  bool has_slabs() const { return slabs_ > 1; }
  /// The depth that is taken at a time.
  int64_t depth(const CpuContraction& schedule) const { return depth_ / (schedule.slabs ? slabs_ : 1); }

  /// Cycles for one step of a register tile along the depth: two multiply-adds or two loads a cycle, a
  /// latency, and the stream of the right operand from L2.
  static double step_cycles(int64_t rows, int64_t vectors) {
    const double multiplies = real(rows * vectors) / kIssueWidth, loads = real(rows + vectors) / kIssueWidth;
    return std::max({multiplies, loads, kLatency, kVectorFromL2 * real(vectors)}) + kLoopOverhead +
           kLoadOverhead * loads;
  }

  int64_t most_rows(int64_t vectors) const {
    return std::min((family_.registers - vectors - 1) / vectors, kMostTileRows);
  }

  /// Vectors across a tile. The rows have no say in it, so plans for all batch sizes share their packed
  /// weights.
  int64_t best_vectors(int64_t width) const {
    const auto cost = [&](int64_t vectors) {
      const int64_t rows = most_rows(vectors);
      const bool spills =
          depth_ / slabs_ * 4 * vectors * width > family_.l2_bytes * kWeightsPercentOfL2 / 100;
      return real(ceil_div(columns_, vectors * width)) * step_cycles(rows, vectors) / real(rows) *
             (spills ? kWeightsSpill : 1);
    };
    int64_t best = 1;
    for (int64_t vectors = 2; vectors <= family_.registers / kRegistersPerColumn; ++vectors) {
      if (cost(vectors) <= cost(best) * kPreferWider) best = vectors;
    }
    return best;
  }

  /// The cycles for each row, summed over the likely sizes so that each counts alike.
  double cost(const CpuContraction& schedule) const {
    double sum = 0;
    for (const int64_t rows : rows_) sum += cycles(schedule, rows) / real(rows);
    return sum;
  }

 private:
  double cycles(const CpuContraction& schedule, int64_t rows) const {
    Tiling m = schedule.dimensions[kRows];
    const Tiling& n = schedule.dimensions[kColumns];
    m.serial = even_tile(ceil_div(rows, m.tile()), m.serial);
    const double tiles = real(m.serial * n.serial), depth = real(this->depth(schedule));
    const double l2 =
        kUsableL2 * real(family_.l2_bytes) - (schedule.slabs ? 4 * tiles * real(m.tile() * n.tile()) : 0);
    const double left = 4 * depth * real(m.serial * m.tile()), right = 4 * depth * real(n.serial * n.tile());
    // The operand of the inner loop is read again for each tile of the outer one: from L2, if it fits there.
    const double left_reads =
        schedule.last_outermost && left + right / real(n.serial) > l2 ? 1 + kExposed * real(n.serial - 1) : 1;
    const double right_reads =
        !schedule.last_outermost && right + left / real(m.serial) > l2 ? real(m.serial) : 1;
    // Weights come from memory. Read in one burst they stall the core; tile by tile they can be fetched
    // ahead.
    const double right_rate =
        weights_ && !schedule.last_outermost ? kMemoryBytesPerCycle : kCacheBytesPerCycle;
    const double stores = real(m.unroll * n.unroll) *
                          (schedule.last_outermost && n.serial > 1 ? kStoreDownColumn : kStoreAlongRow) *
                          (schedule.slabs ? kSlabStores : 1);
    const double copied =
        (schedule.stage_left ? left : 0) + (schedule.stage_right ? right * real(gathers_ ? n.vector : 1) : 0);
    const double group = tiles * (depth * step_cycles(m.unroll, n.unroll) + stores + kTileStart) +
                         left * left_reads / kCacheBytesPerCycle + right * right_reads / right_rate +
                         copied / (kCopiedBytesPerLane * real(n.vector)) + kGroupStart;
    const int64_t groups =
        batch_ * ceil_div(rows, m.serial * m.tile()) * ceil_div(columns_, n.serial * n.tile());

    return cpu_turns(groups, family_) * group * (schedule.slabs ? real(slabs_) : 1);
  }

  const Family& family_;
  int64_t batch_;
  std::vector<int64_t> rows_;
  int64_t columns_;
  int64_t depth_, slabs_;
  bool weights_, gathers_;
};

/// Distinct numbers of tiles for a group, thinning out as they get small.
std::vector<int64_t> block_choices(int64_t tiles) {
  std::vector<int64_t> choices;
  for (int64_t blocks = 1; choices.empty() || choices.back() > 1; blocks += 1 + blocks / 8) {
    if (choices.empty() || choices.back() != ceil_div(tiles, blocks))
      choices.push_back(ceil_div(tiles, blocks));
  }
  return choices;
}

/// Whether an operand is one load that needs no check of bounds.
bool is_plain(const Expr& operand) { return operand.op() == Op::Load && in_bounds(operand).is(1); }

/// Whether a load's elements must be widened. An operand's buffer is there before its reader is scheduled.
bool is_narrow(const Expr& load, const Context& context) {
  return context.layouts.has_layout(loaded(load)) &&
         bits(context.layouts.buffer_of(loaded(load)).stored) < 32;
}

/// Rows this far apart compete for the same few places in the L1 cache.
bool rows_collide(const Contraction& contraction, const Context& context) {
  if (contraction.rows.empty() || !is_plain(contraction.left) || context.constants.contains(contraction.left))
    return false;
  const auto stride = static_cast<int64_t>(
      stride_along(context.layouts.offset_of(contraction.left), contraction.rows.back()));
  // In floats: the 4 KiB after which the sets of an L1 cache repeat.
  constexpr int64_t kCriticalStride = 1024;
  return stride % kCriticalStride == 0;
}

bool reads_weights(const Expr& operand, const Context& context) { return !main_load(operand, context); }

/// Where work-items are lanes, they load one by one unless all read the same place, and a barrier is slow. So
/// the lanes take rows and share the right operand, with nothing staged.
CpuContraction schedule_for_lanes(const Contraction& contraction, const Target& target) {
  // The work-items in one of lavapipe's vectors, and estimates of the most rows and columns that each should
  // sum.
  constexpr int64_t kLanes = 8, kMostRows = 4, kMostColumns = 32;
  const int64_t rows = likely_sizes(contraction.rows).back(),
                width =
                    divisible(points(contraction.columns), 4) ? std::min(target.family.vector_width, 4) : 1,
                vectors = even_tile(ceil_div(count_hint(contraction.columns), width), kMostColumns / width);
  if (rows < kLanes)
    return {contraction_loops(contraction, {.unroll = rows}, {.threads = vectors, .vector = width})};
  return {contraction_loops(contraction,
                            {.threads = kLanes, .unroll = even_tile(ceil_div(rows, kLanes), kMostRows)},
                            {.unroll = vectors, .vector = width})};
}

}  // namespace

std::vector<Schedule> rank_cpu_contraction(const Contraction& contraction, const Context& context) {
  const Target& target = context.target;
  if (!is_native_cpu(target)) return {schedule_for_lanes(contraction, target)};
  const ContractionModel model(contraction, context);
  const int64_t rows = model.rows();
  const int64_t width = vector_width(contraction.columns, target), vectors = model.best_vectors(width);
  const int64_t column_tiles = ceil_div(model.columns(), vectors * width);
  const bool may_stage = points(contraction.depth).as_integer().has_value();
  const bool weights = reads_weights(contraction.right, context);
  const bool left_is_costly = (!is_plain(contraction.left) || is_narrow(contraction.left, context)) &&
                              !context.constants.contains(contraction.left);
  const bool right_is_costly =
      !weights && !(is_plain(contraction.right) &&
                    loads_whole_vectors(contraction.right, contraction.columns, width, context.layouts));
  // Rows of a size that changes each need a register for their address.
  const bool few_rows =
      rows_collide(contraction, context) || (!left_is_costly && !points(contraction.rows).as_integer());
  const int64_t most_rows = std::min({rows, model.most_rows(vectors), few_rows ? kFewRows : rows});

  Ranking<CpuContraction> ranking;
  CpuContraction trial{contraction_loops(contraction, {}, {.unroll = vectors, .vector = width})};
  trial.sweep.unroll = kDepthUnroll;
  Tiling &m = trial.dimensions[kRows], &n = trial.dimensions[kColumns];
  const auto consider = [&] {
    const int64_t row_bytes = 4 * (model.depth(trial) + target.family.vector_width);
    const int64_t left_bytes = m.serial * m.tile() * row_bytes, right_bytes = n.serial * n.tile() * row_bytes;
    // Staged operands may take three quarters of local memory, and half of L2.
    int64_t room =
        may_stage ? std::min(target.limits.local_memory_bytes * 3 / 4, target.family.l2_bytes / 2) : 0;
    if (trial.slabs) room -= 4 * m.serial * m.tile() * n.serial * n.tile();
    if (room < 0) return;
    trial.stage_left = left_is_costly && left_bytes <= room;
    trial.stage_right = !weights && (right_is_costly || m.serial >= kFewestTilesToStage) &&
                        right_bytes <= room - (trial.stage_left ? left_bytes : 0);
    trial.prefetch = weights && trial.last_outermost && m.serial > 1 && m.serial <= kMostTilesToPrefetch;
    const bool unstaged = (left_is_costly && !trial.stage_left) || (right_is_costly && !trial.stage_right);
    ranking.offer(trial, model.cost(trial) * (unstaged                         ? kUnstagedCostly
                                              : !weights && !trial.stage_right ? kUnstagedPlain
                                                                               : 1));
  };
  for (m.unroll = 1; m.unroll <= most_rows; ++m.unroll) {
    for (const int64_t row_block : block_choices(ceil_div(rows, m.unroll))) {
      for (const int64_t column_block : block_choices(column_tiles)) {
        m.serial = row_block;
        n.serial = column_block;
        for (const bool columns_outermost : {false, true}) {
          trial.last_outermost = columns_outermost;
          trial.slabs = false;
          consider();
          trial.slabs = model.has_slabs();
          if (trial.slabs) consider();
        }
      }
    }
  }
  return ranking.schedules();
}

}  // namespace gingham::codegen
