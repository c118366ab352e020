// The cost model of contractions on GPUs. It counts what a compute unit's arithmetic, its local memory and
// its way to the cache have to carry.

#include <algorithm>
#include <cmath>

#include "codegen/gpu/cost_model.h"
#include "codegen/gpu/schedule.h"
#include "codegen/gpu/staging.h"
#include "codegen/schedule/axis_order.h"
#include "codegen/schedule/ranking.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

// The constants of time are fitted to an H100; see gpu/cost_model.h.

/// Cycles for a launch, and for a thread's epilogue of four sums.
constexpr double kLaunch = 5000, kEpilogueOfFour = 200;
/// How many times slower than the cache the memory is.
constexpr double kMemory = 3;
/// Merging a tile's slices: its barriers, and how often each slice's sums pass through local memory.
constexpr double kMergeBarriers = 3, kMergePasses = 3;
/// Threads that pass a barrier in a cycle.
constexpr double kBarrierThreads = 16;
/// Instructions for one load, and for one of a window, which finds and checks its place anew for each chunk.
constexpr int64_t kPlainLoad = 3, kWindowLoad = 10;
/// Instructions for the loop around one chunk.
constexpr double kLoop = 48;
/// How many times faster matrix units multiply than ordinary lanes do.
constexpr double kMatrixSpeed = 8;
/// Bytes that the cache sends at once. A shorter row leaves some unused, which multiplies its traffic by
/// kMostWaste at most.
constexpr double kBurst = 64, kMostWaste = 1.5;

// The constants of registers, which are counted for one thread, are fitted to what the vendors' compilers
// report in tests/full/vendors.sh.

/// Registers for four elements on their way to local memory: as a float16 vector, as a float32 vector, and
/// one by one.
constexpr int64_t kHalfVector = 2, kFloatVector = 4, kScattered = 10;
/// Registers for the place of such a load, for that of a window's, and for all other addresses and counters.
constexpr int64_t kPlainPlace = 1, kWindowPlace = 3, kAddresses = 24;
/// The registers that the smallest tile needs with the costliest factors.
constexpr int kFewestRegisters = 68;
/// The most steps of a thread in one chunk. Over more, compilers read so far ahead that they spill.
constexpr int64_t kMostSteps = 32;
/// The most loads of four that a thread has in flight, without and with matrix units. Mesa holds two chunks
/// at once, and comes close to spilling with more.
constexpr int64_t kMostLoads = 12, kMostMatrixLoads = 16;

/// Whether every value of a factor is a float16, so that matrix units lose nothing.
bool is_half(const Expr& factor, Layouts& layouts) {
  switch (factor.op()) {
    case Op::Literal: return factor.is(0);
    case Op::Load: return layouts.buffer_of(loaded(factor)).stored == DType::Float16;
    case Op::Cast:
      return factor.type() == DType::Float16 || (is_float(factor.type()) && is_half(factor.arg(0), layouts));
    case Op::Select: return is_half(factor.arg(1), layouts) && is_half(factor.arg(2), layouts);
    case Op::Min:
    case Op::Max: return is_half(factor.arg(0), layouts) && is_half(factor.arg(1), layouts);
    default: return false;
  }
}

class ChunkModel {
 public:
  ChunkModel(const Contraction& contraction, const Context& context)
      : target_(context.target),
        unit_(target_.family.unit),
        batch_(count_hint(contraction.batch)),
        depth_(count_hint(contraction.depth)),
        left_(study(contraction.left, contraction.rows, contraction.depth, context)),
        right_(study(contraction.right, contraction.columns, contraction.depth, context)) {
    list_for_registers(contraction);
    if (target_.features.matrix_units && target_.features.matrix_shape[0] > 0 && target_.features.subgroups &&
        is_half(contraction.left, context.layouts) && is_half(contraction.right, context.layouts) &&
        bits(contraction.left.type()) <= 32)
      list_for_matrices(contraction);
    // Schedules that spill are kept only if there is no other.
    const auto spills = [&](const GpuContraction& each) {
      return registers(each) > target_.family.registers;
    };
    if (!std::ranges::all_of(schedules_, spills)) std::erase_if(schedules_, spills);
  }

  /// All the schedules that fit the device.
  const std::vector<GpuContraction>& schedules() const { return schedules_; }

  /// With the depth cut into `parts` that run side by side.
  double cycles(const GpuContraction& schedule, int64_t parts) const {
    const Tiling &m = schedule.dimensions[kRows], &n = schedule.dimensions[kColumns];
    const int64_t groups = parts * batch_ * ceil_div(left_.size, m.tile()) * ceil_div(right_.size, n.tile());
    const double chunks = real(ceil_div(ceil_div(depth_, parts), schedule.chunk));
    const GroupCost chunk = chunk_cost(schedule);
    // A group's first loads and its epilogue are covered only by other groups.

    const double tile = 4 * real(m.tile() * n.tile()), others = real(slices(schedule) - 1),
                 stores = tile / unit_.cache_bandwidth + kMergePasses * others * tile / unit_.local_bandwidth,
                 epilogue = (kEpilogueOfFour + (others == 0 ? 0 : kMergeBarriers * kBarrierCycles)) * tile /
                            16 / real(schedule.threads());
    return grid_cycles(groups,
                       {chunk.threads, chunk.registers, chunk.local_bytes, chunks * chunk.busy + stores,
                        chunks * chunk.alone + 2 * kMemoryLatency + stores + epilogue, chunks * chunk.issue},
                       target_.family);
  }

  /// The time of the second kernel, which adds up the parts.
  double merging_cycles(int64_t parts) const {
    const double bytes = 4 * real((parts + 1) * batch_ * left_.size * right_.size);
    const double slowed = bytes > real(target_.family.l2_bytes) / 2 ? 2 * kMemory : 1;
    return kLaunch + 2 * kMemoryLatency +
           slowed * bytes / (unit_.cache_bandwidth * target_.family.compute_units);
  }

 private:
  struct Factor {
    int64_t size;
    /// For four elements, on their way to local memory.
    int64_t instructions, registers;
    double bytes;
  };

  static Factor study(const Expr& factor, const Axes& own, const Axes& depth, const Context& context) {
    const AccessPattern pattern = access_pattern(factor, own, depth, context);
    int64_t load = kPlainLoad;
    double bytes = 4;
    for (const Expr& part : find_all(factor, Op::Load)) {
      if (!in_bounds(part).is(1)) load = kWindowLoad;
      bytes = std::min(bytes, bits(context.layouts.buffer_of(loaded(part)).stored) / 8.0);
    }
    const int64_t loads = pattern.whole ? 1 : 4;
    return {count_hint(own), loads * load + (pattern.four_along_depth ? 4 : 1) + 4 * arithmetic_cost(factor),
            (pattern.whole ? (bytes == 2 ? kHalfVector : kFloatVector) : kScattered) +
                (load == kWindowLoad ? kWindowPlace : kPlainPlace),
            bytes};
  }

  static int64_t slices(const GpuContraction& schedule) {
    return schedule.matrices ? 1 : schedule.sweep.threads;
  }

  /// How many loads of four elements a thread makes for one factor's chunk.
  static int64_t fours(const GpuContraction& schedule, size_t dimension) {
    return ceil_div(schedule.dimensions[dimension].tile() * schedule.chunk / 4, schedule.threads());
  }

  /// The registers that one thread needs.
  int64_t registers(const GpuContraction& schedule) const {
    const Tiling &m = schedule.dimensions[kRows], &n = schedule.dimensions[kColumns];
    const int64_t rows = m.unroll * m.vector, columns = n.unroll * n.vector,
                  size = schedule.sweep.threads / slices(schedule);
    // Some matrix units want each factor twice in a subgroup, which makes it as large as float32.
    const int64_t factors = schedule.matrices ? (m.vector + columns) * target_.features.matrix_shape[2] / size
                                              : 3 * (rows + columns) / 2;
    return rows * columns / size + factors + fours(schedule, kRows) * left_.registers +
           fours(schedule, kColumns) * right_.registers + kAddresses;
  }

  int64_t local_bytes(const GpuContraction& schedule) const {
    const Tiling &m = schedule.dimensions[kRows], &n = schedule.dimensions[kColumns];
    int64_t bytes = schedule.matrices ? 4 * m.threads * n.threads * m.vector * n.vector : 0;
    // Slices are merged in the right factor's tile, if that has room.
    if (const int64_t merging = 4 * slices(schedule) * schedule.threads();
        slices(schedule) > 1 && merging > schedule.buffers * schedule.chunk * n.tile())
      bytes += 4 * merging;
    for (const Tiling& side : {m, n})
      bytes += Staging::bytes({side.tile(), schedule.chunk, schedule.buffers, schedule.matrices});
    return bytes;
  }

  /// What one chunk costs one work-group.
  GroupCost chunk_cost(const GpuContraction& schedule) const {
    const Tiling &m = schedule.dimensions[kRows], &n = schedule.dimensions[kColumns];
    const double chunk = real(schedule.chunk), threads = real(schedule.threads()),
                 rows = real(m.unroll * m.vector), columns = real(n.unroll * n.vector);
    const double moves =
        real(fours(schedule, kRows) * left_.instructions + fours(schedule, kColumns) * right_.instructions) +
        kLoop;
    // Of a thread: its instructions, and the bytes that it has local memory send.
    const double steps = chunk / real(slices(schedule));
    double instructions = steps * (rows * columns + real(m.unroll + n.unroll)) + moves,
           read = 4 * steps * (rows + columns) / unit_.broadcast;
    if (schedule.matrices) {
      instructions = chunk * rows * columns / real(schedule.sweep.threads) / kMatrixSpeed + moves;
      read = 2 * chunk * (rows + columns) / real(schedule.sweep.threads);
    }
    const double staged = chunk * real(m.tile() + n.tile());
    const double arithmetic = issue_cycles(instructions, schedule.threads(), target_.family),
                 local = (read * threads + (schedule.matrices ? 2 : 4) * staged) / unit_.local_bandwidth;

    const double cache =
        chunk *
        (real(m.tile()) * std::max(left_.bytes, std::min(kBurst / chunk, kMostWaste * left_.bytes)) +
         real(n.tile()) * right_.bytes) /
        unit_.cache_bandwidth;
    const double barriers = schedule.buffers == 2 ? 1 : 2;
    return {schedule.threads(),
            registers(schedule),
            local_bytes(schedule),
            overlapped(overlapped(arithmetic, local), cache) + barriers * threads / kBarrierThreads,
            std::max(kMemoryLatency, serial_cycles(instructions, target_.family)) + moves +
                barriers * kBarrierCycles,
            arithmetic};
  }

  /// Lists the schedule with each length of chunk and each number of buffers that fits the device.
  void add(GpuContraction schedule, int64_t sweep_threads, std::initializer_list<int64_t> chunks) {
    schedule.sweep.threads = sweep_threads;
    const Tiling &m = schedule.dimensions[kRows], &n = schedule.dimensions[kColumns];
    if (schedule.threads() > largest_group(target_) || m.tile() < 4) return;
    // Groups that run together share the larger factor's tile, so that factor leaves memory once.
    schedule.last_outermost = right_.size > left_.size && right_.size > n.tile();
    for (const int64_t chunk : chunks) {
      schedule.chunk = chunk;

      if (const int64_t steps = chunk / slices(schedule);
          steps < 4 || (steps > kMostSteps && !schedule.matrices))
        continue;

      if (fours(schedule, kRows) + fours(schedule, kColumns) >
          (schedule.matrices ? kMostMatrixLoads : kMostLoads))
        continue;
      for (schedule.buffers = depth_ > chunk ? 2 : 1; schedule.buffers > 0; --schedule.buffers) {
        if (local_bytes(schedule) <= target_.limits.local_memory_bytes &&
            registers(schedule) <= std::max(target_.family.registers, kFewestRegisters))
          schedules_.push_back(schedule);
      }
    }
  }

  void list_for_registers(const Contraction& contraction) {
    for (int64_t down = 1; down <= 32; down *= 2) {
      for (int64_t across = 2; across <= 32; across *= 2) {
        for (const auto& [rows, columns] : {std::pair{2, 4}, {4, 4}, {8, 4}, {4, 8}, {8, 8}}) {
          const int lanes = std::min(rows, 4);
          // A slice is whole subgroups, and has a sum for each slice to finish.
          const int most = down * across < target_.family.subgroup_size ? 1 : std::min(rows * columns / 4, 8);
          for (int slices = 1; slices <= most; slices *= 2) {
            add({contraction_loops(contraction, {.threads = down, .unroll = rows / lanes, .vector = lanes},
                                   {.threads = across, .unroll = columns / 4, .vector = 4})},
                slices, {4, 8, 16, 32, 64});
          }
        }
      }
    }
  }

  void list_for_matrices(const Contraction& contraction) {
    const auto [m, n, k] = target_.features.matrix_shape;
    for (int64_t down = 1; down <= 4; down *= 2) {
      for (int64_t across = 1; across <= 4; across *= 2) {
        for (const auto& [rows, columns] : {std::pair{1, 1}, {1, 2}, {2, 2}, {2, 4}, {4, 2}, {4, 4}}) {
          add({contraction_loops(contraction, {.threads = down, .unroll = rows, .vector = m},
                                 {.threads = across, .unroll = columns, .vector = n}),
               true},
              target_.limits.subgroup_size, {k, 2 * k, 4 * k});
        }
      }
    }
  }

  const Target& target_;
  const ComputeUnit& unit_;
  int64_t batch_, depth_;
  Factor left_, right_;
  std::vector<GpuContraction> schedules_;
};

/// How much of the depth one work-group should take.
int64_t depth_per_part(const Contraction& contraction, const Context& context) {
  // In terms: a part is a multiple of the usual chunks, and no shorter than this. Both are estimates.
  constexpr int64_t kMultiple = 32, kShortest = 64;
  // A split takes memory, so it must take less than this share of the whole's time. An estimate.
  constexpr double kMargin = 0.9;
  const ChunkModel model(contraction, context);
  const int64_t depth = count_hint(contraction.depth);
  int64_t best = depth;
  double least = INFINITY;
  for (const int64_t wanted : {1, 2, 3, 4, 6, 8, 9, 12, 16, 18, 24, 32, 48, 64, 128}) {
    const int64_t length = round_up(ceil_div(depth, wanted), kMultiple);
    if (wanted > 1 && length < kShortest) break;
    if (wanted > 1 && ceil_div(depth, length) != wanted) continue;
    for (const GpuContraction& schedule : model.schedules()) {
      const double cycles = wanted == 1 ? kMargin * model.cycles(schedule, 1)
                                        : model.cycles(schedule, wanted) + model.merging_cycles(wanted);
      if (cycles >= least) continue;
      least = cycles;
      best = std::min(length, depth);
    }
  }
  return best;
}

}  // namespace

void pack_for_gpu(Contraction& contraction, const Context& context) {
  order_depth(contraction, context);
  const Axes outer = contraction.batch + contraction.depth;
  contraction.left = context.constants.folding(outer + contraction.rows)(contraction.left);
  contraction.right = context.constants.folding(outer + contraction.columns)(contraction.right);
}

bool fills_gpu_tiles(const Contraction& contraction) {
  // Estimates: with fewer, most of even the smallest tile would be idle.
  constexpr int64_t kFewestRows = 2, kFewestColumns = 8;
  return count_hint(contraction.rows) >= kFewestRows && count_hint(contraction.columns) >= kFewestColumns;
}

std::vector<Schedule> rank_gpu_contraction(const Contraction& contraction, const Context& context) {
  const ChunkModel model(contraction, context);
  Ranking<GpuContraction> ranking;
  for (const GpuContraction& schedule : model.schedules()) ranking.offer(schedule, model.cycles(schedule, 1));
  return ranking.schedules();
}

std::optional<int64_t> flatten_depth_for_gpu(Stage& stage, const Context& context) {
  auto contraction = as_contraction(stage, context.constants);
  if (context.target.family.cpu || stage.keeps_order || !contraction || !fills_gpu_tiles(*contraction))
    return {};
  pack_for_gpu(*contraction, context);
  const int64_t length = depth_per_part(*contraction, context);
  if (length >= count_hint(contraction->depth)) return {};
  const Axis flat(points(contraction->depth));
  stage.reductions[0].axes = {flat};
  stage.reductions[0].term = {substitute(contraction->left * contraction->right, contraction->depth,
                                         point_at(flat, contraction->depth))};
  return length;
}

}  // namespace gingham::codegen
