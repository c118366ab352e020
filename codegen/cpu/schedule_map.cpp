// Maps and reductions on CPUs: one work-item a group, and wide vectors.

#include <algorithm>

#include "codegen/cpu/cost_model.h"
#include "codegen/cpu/schedule.h"
#include "codegen/schedule/axis_order.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

// All these constants are estimates; see cpu/cost_model.h.

/// Work-groups for each core, so that the cores finish together.
constexpr int64_t kGroupsPerCore = 8;
/// The least and the most operations of one work-group.
constexpr int64_t kLeastWork = 1 << 12, kMostWork = 1 << 18;
/// Terms: the most along a window's last axis that are unrolled, the fewest in a run that is worth a vector,
/// and the fewest in a row that keeps a core busy alone.
constexpr int64_t kMostUnrolledTerms = 9, kLongRun = 8, kLongRow = 512;
/// How many neighbouring windows, or other sums, a core works on at once.
constexpr int64_t kWindowTile = 8, kAccumulators = 4;
/// The most instructions of a term, and of an epilogue, that count as cheap.
constexpr int64_t kCheapTerm = 6, kCheapEpilogue = 24;
/// Vector registers that a window takes with a cheap epilogue, and with a costly one.
constexpr int64_t kWindowRegisters = 4, kCostlyWindowRegisters = 8;

/// Gives each work-group enough tiles to pay for its start, the innermost first, while leaving each core
/// several.
void choose_serial(MapSchedule& schedule, const std::vector<int64_t>& sizes, int64_t work_per_point,
                   const Target& target) {
  int64_t total = work_per_point, work = work_per_point;
  for (size_t i = 0; i < sizes.size(); ++i) {
    total *= sizes[i];
    work *= schedule.dimensions[i].tile();
  }
  const int64_t budget =
      std::clamp(total / (kGroupsPerCore * target.family.compute_units), kLeastWork, kMostWork);
  for (size_t i = sizes.size(); i-- > 0;) {
    Tiling& dimension = schedule.dimensions[i];
    dimension.serial = even_tile(ceil_div(sizes[i], dimension.tile()), std::max<int64_t>(budget / work, 1));
    work *= dimension.serial;
  }
}

}  // namespace

MapSchedule schedule_map_for_cpu(const Stage& stage, const Context& context) {
  const Target& target = context.target;
  const std::vector<Expr> indices = index_work(stage, context.layouts);
  MapSchedule schedule;
  int64_t work = 1, terms = 0;
  for (const Stage::Reduction& reduction : stage.reductions) terms += count_hint(reduction.axes);
  for (const Stage::Store& store : stage.stores)
    work += count_hint(store.inner) * (1 + arithmetic_cost(store.value) / std::ssize(stage.stores));
  work += 2 * terms;

  bool along_sweep = false;
  if (reduces_along_memory(stage, context)) {
    const Axes run = contiguous_runs(stage.reductions[0].axes, indices).back();
    along_sweep =
        (count_hint(run) >= kLongRun || !points(run).as_integer()) && can_vectorize(stage, run.back());
    for (const Stage::Reduction& reduction : stage.reductions)
      along_sweep &= can_vectorize(stage, reduction.axes.back());
    for (const Stage::Store& store : stage.stores)
      along_sweep &= store.inner.empty() || can_vectorize(stage, store.inner.back());
    if (along_sweep) schedule.sweep.vector = vector_width(run, target);
  }

  // The last run of axes is the vector, the axis before it may be a register tile, and the rest are one
  // counter.
  std::vector<Axes> groups;
  const Axes last = stage.axes.empty() ? Axes{} : contiguous_runs(stage.axes, indices).back();
  const auto rest = stage.axes.end() - std::ssize(last);
  if (rest != stage.axes.begin()) groups = {{stage.axes.begin(), rest - 1}, {*(rest - 1)}};
  groups.push_back(last);
  std::vector<int64_t> sizes;
  for (const Axes& group : groups) {
    schedule.dimensions.push_back({static_cast<int>(group.size())});
    sizes.push_back(count_hint(group));
  }
  Tiling& lanes = schedule.dimensions.back();
  if (!along_sweep && !stage.ordered && !last.empty() && can_vectorize(stage, last.back()))
    lanes.vector = vector_width(last, target);

  const bool one_sweep = stage.reductions.size() == 1 && !stage.stores_rows();
  if (one_sweep && arithmetic_cost(stage.reductions[0].term[0]) <= kCheapTerm) {
    const Axes& reduced = stage.reductions[0].axes;
    const bool window = !along_sweep && groups.size() > 1 && points(reduced).as_integer() &&
                        count_hint({reduced.back()}) <= kMostUnrolledTerms;
    int cost = 0;
    for (const Stage::Store& store : stage.stores) cost += arithmetic_cost(store.value);
    if (window) {
      // Neighbouring windows share their loads.
      schedule.dimensions[1].unroll = even_tile(
          sizes[1], std::min<int64_t>(
                        kWindowTile, target.family.registers / (cost > kCheapEpilogue ? kCostlyWindowRegisters
                                                                                      : kWindowRegisters)));
      schedule.sweep.unroll = count_hint({reduced.back()});
    } else {
      // Several sums at once hide the latency of each.
      lanes.unroll = even_tile(ceil_div(sizes.back(), lanes.vector), kAccumulators);
    }
  }
  // A short row's phases wait for each other, so two rows at once fill the gaps.
  if (along_sweep && !one_sweep && terms < kLongRow) lanes.unroll = even_tile(sizes.back(), 2);
  choose_serial(schedule, sizes, work, target);
  return schedule;
}

}  // namespace gingham::codegen
