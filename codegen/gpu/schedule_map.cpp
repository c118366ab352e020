// Maps and reductions on GPUs: many threads a group, and neighbours reading neighbouring memory 128 bits at a
// time.

#include <algorithm>
#include <bit>

#include "codegen/gpu/cost_model.h"
#include "codegen/gpu/schedule.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/algebra.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// Floats in a load of 128 bits, in a cache line, and in the least that NVIDIA's memory sends at once.
constexpr int64_t kWidth = 4, kLine = 32, kSector = 8;
/// The registers that a thread may have on NVIDIA's recent cards.
constexpr int kManyRegisters = 255;

// The other constants are estimates.

/// Threads: of the smallest work-group, and enough to keep one compute unit busy.
constexpr int64_t kSmallestGroup = 64, kThreadsPerUnit = 512;
/// One thread takes this many terms whatever else there is to do, and unrolls them.
constexpr int64_t kFewTerms = 16;
/// Threads share the terms of a column if it has this many, or if filling the device takes this many for
/// each.
constexpr int64_t kManyTerms = 128, kManySharers = 8;
/// The most rounds in which threads read a shared row, which are unrolled.
constexpr int64_t kUnrolledRounds = 8;
/// Loads that a thread has in flight on an underused device: alone on its terms, and when it shares them.
constexpr int64_t kLoadsAlone = 64, kLoadsShared = 32;
/// The most instructions of a stage that counts as cheap, and the most stores of one that is vectorized.
constexpr int kCheap = 64, kMostStores = 8;
/// For windows: the most and the fewest threads across the channels, and the registers that each window
/// takes.
constexpr int64_t kMostAcross = 16, kFewestAcross = 4, kWindowRegisters = 32;

int64_t power_of_two_over(int64_t x) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(x, 1))));
}
int64_t power_of_two_under(int64_t x) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(x, 1))));
}

class MapScheduler {
 public:
  MapScheduler(const Stage& stage, const Context& context)
      : stage_(stage),
        context_(context),
        family_(context.target.family),
        group_(largest_group(context.target)),
        units_(family_.compute_units),
        outputs_(std::max<int64_t>(count_hint(stage.axes), 1)),
        terms_(stage.reductions.empty() ? 0 : count_hint(stage.reductions[0].axes)) {}

  MapSchedule run() {
    Tiling all{static_cast<int>(stage_.axes.size())};
    if (terms_ > kFewTerms && reduces_along_memory(stage_, context_)) {
      share_rows();
    } else {
      all.vector = has_vectors(stage_.axes, stage_.expressions()) ? kWidth : 1;
      if (terms_ > kFewTerms) share_columns(all.vector);
    }
    const bool cheap = arithmetic_cost(stage_.expressions()) <= kCheap;
    if (!stage_.reductions.empty())
      schedule_.sweep.unroll = schedule_.sweep.threads == 1 ? kFewTerms : cheap ? kUnrolledRounds : 1;
    // With too few threads to cover each other's waits, each has more loads in flight.
    if (cheap && stage_.reductions.size() == 1 && family_.registers >= kManyRegisters &&
        outputs_ / all.vector * schedule_.sweep.threads < kThreadsPerUnit * units_)
      schedule_.sweep.unroll = schedule_.sweep.threads == 1 ? kLoadsAlone : kLoadsShared;
    if (all.vector > 1 && schedule_.sweep.threads == 1 && cheap && tile_windows()) return schedule_;

    // Smaller groups, while there are too few for all compute units.
    const int64_t points = outputs_ / all.vector;
    all.threads = group_ / schedule_.sweep.threads;
    while (all.threads > fewest_neighbours_ && all.threads * schedule_.sweep.threads > kSmallestGroup &&
           points < all.threads * units_)
      all.threads /= 2;
    if (ir::points(stage_.axes).as_integer()) all.threads = std::min(all.threads, power_of_two_over(points));
    schedule_.dimensions = {all};
    return schedule_;
  }

 private:
  bool has_vectors(const Axes& axes, const std::vector<Expr>& exprs) const {
    if (axes.empty() || stage_.ordered || stage_.stores.size() > kMostStores ||
        !divisible(points(axes), kWidth) || !can_vectorize(stage_, axes.back()))
      return false;
    // Lanes that run past the end of the last axis differ in the others too.
    if (!divisible(axes.back().extent(), kWidth) &&
        !std::ranges::all_of(axes, [&](const Axis& axis) { return can_vectorize(stage_, axis); }))
      return false;
    return std::ranges::all_of(
        exprs, [&](const Expr& expr) { return loads_whole_vectors(expr, axes, kWidth, context_.layouts); });
  }

  /// Threads for each of `points` that would fill the device.
  int64_t filling(int64_t points) const {
    return power_of_two_over(kThreadsPerUnit * units_ / std::max<int64_t>(points, 1));
  }

  /// Neighbouring threads share a row. Few enough rounds are unrolled, so that later phases find the row in
  /// registers.
  void share_rows() {
    const bool vectors =
        std::ranges::all_of(stage_.reductions,
                            [&](const auto& each) { return has_vectors(each.axes, each.term); }) &&
        std::ranges::all_of(stage_.stores, [&](const Stage::Store& store) {
          return store.inner.empty() || has_vectors(store.inner, {store.value});
        });
    Tiling& sweep = schedule_.sweep;
    schedule_.sweep_threads_adjacent = true;
    sweep.vector = vectors ? kWidth : 1;
    const int64_t loads = terms_ / sweep.vector,
                  enough = std::max({filling(outputs_), int64_t{family_.subgroup_size},
                                     power_of_two_over(ceil_div(loads, kUnrolledRounds))});
    sweep.threads = std::min({group_, enough, power_of_two_under(loads / (vectors ? 2 : 4))});
  }

  /// Neighbouring threads take neighbouring points, and share their terms only if the device would be idle.
  void share_columns(int64_t width) {
    const int64_t wanted = filling(outputs_ / width);
    if (terms_ < kManyTerms && wanted < kManySharers) return;
    // A cache line of floats, or as little as memory sends at once if that gives every unit a group.
    int64_t floats = kLine;
    while (floats > kSector && outputs_ < floats * units_) floats /= 2;
    fewest_neighbours_ = std::min(floats / width, power_of_two_over(outputs_ / width));
    schedule_.sweep.threads =
        std::max<int64_t>(1, std::min({group_ / fewest_neighbours_, wanted, power_of_two_under(terms_ / 4)}));
  }

  /// A thread takes several neighbouring windows, which share their weights and most of their inputs.
  bool tile_windows() {
    if (stage_.reductions.size() != 1 || stage_.axes.size() < 2 || terms_ < 4 || stage_.stores_rows())
      return false;
    const int64_t channels = stage_.axes.back().extent().as_integer().value_or(1),
                  across = std::min({(channels & -channels) / kWidth, kMostAcross, group_});
    for (const int64_t windows : {4, 2}) {
      if (across < kFewestAcross || !divisible(stage_.axes.end()[-2].extent(), windows) ||
          windows * kWindowRegisters > family_.registers ||
          outputs_ / kWidth / windows < units_ * kThreadsPerUnit / 2)
        continue;
      schedule_.dimensions = {
          {.axes = static_cast<int>(stage_.axes.size()) - 1, .threads = group_ / across, .unroll = windows},
          {.axes = 1, .threads = across, .vector = kWidth}};
      return true;
    }
    return false;
  }

  const Stage& stage_;
  const Context& context_;
  const Family& family_;
  int64_t group_, units_, outputs_, terms_, fewest_neighbours_ = 1;
  MapSchedule schedule_;
};

}  // namespace

MapSchedule schedule_map_for_gpu(const Stage& stage, const Context& context) {
  return MapScheduler(stage, context).run();
}

}  // namespace gingham::codegen
