// The cost model for GPUs: many threads a group, neighbours reading neighbouring memory, and contractions
// tiled in local memory and registers.

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/axis_order.h"
#include "codegen/ranking.h"
#include "ir/index_algebra.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

constexpr int64_t kGroupSize = 256;
/// Threads that keep one compute unit busy.
constexpr int64_t kThreadsPerUnit = 512;

int64_t power_of_two_over(int64_t x) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(x, 1))));
}
int64_t power_of_two_under(int64_t x) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(x, 1))));
}
int64_t largest_group(const Target& target) {
  return std::min(kGroupSize, power_of_two_under(target.limits.group_size));
}

/// 128-bit accesses, where every load along `axes` allows them.
int64_t vector_width(const Stage& stage, const Axes& axes, const std::vector<Expr>& exprs,
                     const Context& context) {
  const int64_t width = std::min(context.target.family.vector_width, 4);
  constexpr size_t kMostStores = 8;
  if (axes.empty() || stage.ordered || stage.stores.size() > kMostStores || !divisible(points(axes), width) ||
      !can_vectorize(stage, axes.back()))
    return 1;
  const auto whole = [&](const Expr& expr) {
    return loads_whole_vectors(expr, axes, width, context.layouts);
  };
  return std::ranges::all_of(exprs, whole) ? width : 1;
}

double contraction_cycles(const Contraction& contraction, const Schedule& schedule, const Target& target) {
  constexpr double kLanes = 64, kLocalRead = 0.8, kCopy = 8, kBarrier = 12;
  const Tiling &m = schedule.dimensions[1], &n = schedule.dimensions[2];
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const int64_t threads = schedule.threads(), rows = m.unroll, columns = n.unroll * n.vector;
  const int64_t groups = typical_size(contraction.batch) *
                         ceil_div(typical_size(contraction.rows), m.tile()) *
                         ceil_div(typical_size(contraction.columns), n.tile());
  const double step = real(rows * columns) + kLocalRead * real(rows + columns) +
                      kCopy * real(m.tile() + n.tile()) / real(threads) + kBarrier / real(schedule.chunk);
  const double issued = real(round_up(threads, target.family.subgroup_size));
  const double group =
      real(round_up(typical_size(contraction.depth), schedule.chunk)) * step * issued / kLanes;
  // With few threads on a unit, nothing covers the waits for memory.
  const double per_unit = real(ceil_div(groups, target.family.compute_units));
  return per_unit * group * std::sqrt(std::max(1.0, kThreadsPerUnit / (per_unit * real(threads))));
}

}  // namespace

bool fills_gpu_tiles(const Contraction& contraction) {
  return typical_size(contraction.rows) >= 8 && typical_size(contraction.columns) >= 8;
}

Schedule schedule_map_for_gpu(const Stage& stage, int64_t threads, const Context& context) {
  constexpr int64_t kTermsPerThread = 8, kMostUnrolledTerms = 9;
  const Target& target = context.target;
  const int64_t group = threads > 0 ? threads : largest_group(target), outputs = typical_size(stage.axes);
  Schedule schedule{.dimensions = {{static_cast<int>(stage.axes.size())}}};
  Tiling& all = schedule.dimensions[0];
  if (!stage.reductions.empty()) {
    const Axes& reduced = stage.reductions[0].axes;
    const int64_t useful = power_of_two_over(typical_size(reduced) / kTermsPerThread);
    schedule.sweep_threads_adjacent = reduces_along_memory(stage, context);
    // Threads share a row to read it in order, or to give the device enough of them; then a subgroup's worth
    // still read neighbouring rows.
    const int64_t wanted =
        power_of_two_over(kThreadsPerUnit * target.family.compute_units / std::max<int64_t>(outputs, 1));
    const int64_t neighbours = std::min<int64_t>(target.family.subgroup_size, power_of_two_over(outputs));
    schedule.sweep.threads =
        schedule.sweep_threads_adjacent
            ? std::min({group, useful, std::max<int64_t>(wanted, target.family.subgroup_size)})
            : std::max<int64_t>(1, std::min({group / neighbours, useful, wanted}));
    if (schedule.sweep.threads == 1) schedule.sweep.unroll = kMostUnrolledTerms;
  }
  if (schedule.sweep.threads == 1) all.vector = vector_width(stage, stage.axes, stage.expressions(), context);
  all.threads = group / schedule.sweep.threads;
  if (const auto count = points(stage.axes).as_integer(); count && threads == 0) {
    all.threads = std::min(all.threads, power_of_two_over(ceil_div(*count, all.vector)));
  }
  return schedule;
}

std::vector<Schedule> schedule_contraction_for_gpu(const Contraction& contraction, const Context& context) {
  constexpr int64_t kSpareRegisters = 28;
  const Target& target = context.target;
  const int64_t width =
      divisible(points(contraction.columns), 4) ? std::min(target.family.vector_width, 4) : 1;
  Ranking ranking;
  Schedule trial{.dimensions = {{}, {}, {.vector = width}}, .stage_left = true, .stage_right = true};
  Tiling &m = trial.dimensions[1], &n = trial.dimensions[2];
  const auto consider = [&] {
    const int64_t columns = n.unroll * n.vector;
    const bool fits = trial.threads() <= largest_group(target) &&
                      m.unroll * columns + m.unroll + columns + kSpareRegisters <= target.family.registers &&
                      4 * trial.chunk * (m.tile() + n.tile() + 8) + 128 <=
                          std::min<int64_t>(target.limits.local_memory_bytes, 32 << 10);
    if (fits) ranking.offer(trial, contraction_cycles(contraction, trial, target));
  };
  for (m.threads = 2; m.threads <= 32; m.threads *= 2) {
    for (n.threads = 2; n.threads <= 32; n.threads *= 2) {
      for (m.unroll = 1; m.unroll <= 8; m.unroll *= 2) {
        for (n.unroll = 1; n.unroll * width <= 8; n.unroll *= 2) {
          for (trial.chunk = 8; trial.chunk <= 16; trial.chunk *= 2) consider();
        }
      }
    }
  }
  return std::move(ranking).take();
}

}  // namespace gingham::codegen
