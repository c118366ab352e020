// The cost model of attention on GPUs. Its constants are estimates unless a comment says otherwise.

#include <algorithm>
#include "codegen/gpu/attention.h"
#include "codegen/gpu/cost_model.h"
#include "codegen/gpu/schedule.h"
#include "codegen/schedule/ranking.h"

namespace gingham::codegen {
namespace {

GroupCost cost_of(const AttentionFormula& formula, const GpuAttention& attention, const Family& family) {
  constexpr int64_t kChunk = AttentionTiles::kChunk;
  // The registers of a thread besides its scores, its sums and its loads in flight.
  constexpr int64_t kOtherRegisters = 56;
  // Instructions for the softmax of one score, for staging one element, and for one read of local memory.
  constexpr int64_t kSoftmax = 25, kMove = 3, kRead = 4;
  // Bytes of local memory that a merge between threads takes for each thread.
  constexpr int64_t kMergeBytes = 18;
  const AttentionTiles tiles(formula, attention);
  const int64_t threads = attention.threads(), depth = tiles.queries.chunk, keys = tiles.keys.width;
  const int64_t staged = kChunk * std::max(keys, tiles.values.width) / threads;
  // The weights, and what the two merges between threads take.
  int64_t bytes = round_up(keys * (4 * tiles.queries.width + AttentionTiles::kSkew), 64) +
                  2 * round_up(kMergeBytes * threads, 128);
  for (const Staging::Shape& shape : {tiles.queries, tiles.keys, tiles.values})
    bytes += Staging::bytes(shape);
  // For one slice. A step of either product has four multiply-adds for each key or feature, and reads one
  // vector for each four of those and one for the queries.
  const auto step = [](int64_t count) { return 4 * count + kRead * (count / 4 + 1); };
  const int64_t instructions = depth * step(attention.keys) + keys * step(attention.features) +
                               4 * attention.keys * kSoftmax +
                               kMove * keys * (depth + tiles.values.width) / threads;
  const int64_t slices = gingham::ceil_div(count_hint(formula.mixing.depth), keys),
                chunks = (depth + keys) / kChunk;
  const auto all = real(slices * instructions);
  return {threads,
          4 * (attention.keys + attention.features) + 2 * staged + kOtherRegisters,
          bytes,
          issue_cycles(all, threads, family),
          std::max(serial_cycles(all, family), real(slices * chunks) * kMemoryLatency) +
              real(2 * slices) * kMemoryLatency,
          issue_cycles(all, threads, family)};
}

}  // namespace

std::vector<Schedule> rank_gpu_attention(const AttentionFormula& formula, const Stage& mixing,
                                         const Target& target) {
  // Registers of a thread. A device that has fewer runs narrower subgroups instead, unless it is NVIDIA's.
  constexpr int kFewestRegisters = 112;
  const int registers =
      std::max(target.family.registers, target.family.name.starts_with("nvidia") ? 0 : kFewestRegisters);
  // The keys of the widest slice, and the loop iterations for each key besides those over the depth.
  constexpr int64_t kMostKeys = 128, kOtherLoops = 4;
  const Contraction& axes = formula.mixing;
  const int64_t depth = count_hint(formula.depth), loops = target.limits.loop_iterations;
  if (target.family.cpu || formula.key.type() != DType::Float32 || axes.right.type() != DType::Float32 ||
      (loops > 0 &&
       !holds((points(axes.depth) + kMostKeys) * (depth / AttentionTiles::kChunk + kOtherLoops) < loops)))
    return {};
  std::vector<Expr> tensors;
  for (const Expr& part :
       {formula.query, formula.key, formula.score, formula.open, axes.right, mixing.stores[0].value})
    std::ranges::copy(find_all(part, Op::Load), std::back_inserter(tensors));
  // Half of the bindings are left for tensors that are split into banks.
  if (std::ssize(tensors) + 2 * (std::ssize(mixing.stores) - 1) > target.limits.bindings / 2) return {};

  Ranking<GpuAttention> ranking;
  GpuAttention trial;
  for (trial.across = 8; trial.across <= 16; trial.across *= 2) {
    trial.features = 4 * gingham::ceil_div(count_hint(axes.columns), 4 * trial.across);
    for (trial.down = 2; trial.threads() <= largest_group(target); trial.down *= 2) {
      for (trial.keys = 4; trial.keys <= 8; trial.keys *= 2) {
        const GroupCost cost = cost_of(formula, trial, target.family);
        const double cycles =
            grid_cycles(count_hint(axes.batch) * gingham::ceil_div(count_hint(axes.rows), 4 * trial.down),
                        cost, target.family);
        if (cost.local_bytes <= target.limits.local_memory_bytes && cost.registers <= registers)
          ranking.offer(trial, cycles);
      }
    }
  }
  return ranking.schedules();
}

}  // namespace gingham::codegen
