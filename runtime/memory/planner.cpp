#include "runtime/memory/planner.h"

#include <algorithm>
#include <cmath>

#include "codegen/partition/search.h"
#include "runtime/cache/program_cache.h"
#include "runtime/memory/parameters.h"
#include "runtime/memory/reorder.h"
#include "support/fail.h"
#include "support/numbers.h"

namespace gingham::runtime {

using codegen::StepRange;
using codegen::Tiled;

Partitioning::Partition MemoryPlanner::compile(const ir::Graph& graph, bool compact) const {
  Partitioning::Partition partition;
  codegen::Options options = options_;
  options.storage.compact = compact;
  if (options.choices) {
    partition.choices = *options.choices;
    if (partition.choices.launches) partition.choices.launches->clear();
    options.choices = &partition.choices;
  }
  partition.program = compile_cached(graph, target_, options);
  if (std::ranges::any_of(graph.inputs, ir::depends_on_parameters))
    partition.derived = lift_derived_weights(partition.program);
  return partition;
}

Footprint MemoryPlanner::need(const Partitioning& partitioning) const {
  Footprint all;
  for (const Partitioning::Partition& partition : partitioning.partitions)
    all.add(footprint(partition.program, target_.limits, present_));
  return all;
}

const codegen::TileGraph& MemoryPlanner::tile_graph() {
  if (!tile_graph_) tile_graph_ = std::make_shared<codegen::TileGraph>(graph_, options_.storage);
  return *tile_graph_;
}

StepRange MemoryPlanner::all_steps() { return {0, static_cast<int>(tile_graph().steps().size())}; }

const Partitioning* MemoryPlanner::whole(bool compact, int64_t room) {
  // With 16-bit storage, weights are compact as it is.
  std::optional<Partitioning>& partitioning =
      wholes_.at(compact && options_.storage.floats == DType::Float32 ? 1 : 0);
  if (partitioning) return &*partitioning;
  try {
    partitioning = Partitioning{{compile(graph_, compact)}, nullptr, compact};
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    // Tiles help only with what passes between the kernels.
    const auto is_huge = [](const ir::Value& output) {
      return ir::size_hint(ir::product(output.shape())) > INT32_MAX;
    };
    if (all_steps().end == 0 || std::ranges::any_of(graph_.outputs, is_huge) ||
        tile_graph().estimate(untiled(tile_graph(), all_steps()), true).peak <= static_cast<double>(room))
      throw;
    return nullptr;
  }
  if (const Footprint before = need(*partitioning); before.total() > room) {
    Partitioning other = *partitioning;
    reorder_for_memory(other.partitions[0].program);
    if (need(other).arena < before.arena) partitioning = std::move(other);
  }
  return &*partitioning;
}

std::optional<Partitioning> MemoryPlanner::resident(bool compact, int64_t room) {
  const Partitioning* partitioning = whole(compact, room);
  if (!partitioning || need(*partitioning).total() > room) return {};
  return keep_weights_ ? *partitioning : streamed(*partitioning, room);
}

std::optional<Partitioning> MemoryPlanner::streamed(Partitioning partitioning, int64_t room) const {
  std::vector<Repeated> programs;
  for (Partitioning::Partition& partition : partitioning.partitions)
    programs.push_back({&partition.program, codegen::tile_count(partition.transfers.counts)});
  if (!stream_to_fit(programs, room, keep_weights_ ? room : 0, target_.limits, present_)) return {};
  return partitioning;
}

std::optional<Partitioning> MemoryPlanner::fit_whole(int64_t room) {
  const bool compact = options_.storage.compact;
  if (auto partitioning = resident(compact, room)) return partitioning;
  return compact && whole(compact, room) ? streamed(*whole(compact, room), room) : std::nullopt;
}

std::optional<Partitioning> MemoryPlanner::fit(int64_t room) {
  bool compact = options_.storage.compact || !keep_weights_;
  if (auto partitioning = resident(compact, room)) return partitioning;
  const auto weights = [&] { return whole(compact, room) ? need(*whole(compact, room)).weights : 0; };
  compact |= weights() > room / 2;
  std::optional<Partitioning> partitioning = resident(compact, room);
  if (!partitioning && whole(compact, room)) partitioning = streamed(*whole(compact, room), room);
  if (partitioning) partitioning->compact = compact;
  const bool all_kept = partitioning && need(*partitioning).weights == weights();
  if (!all_kept && keep_weights_ && weights() <= room / 4 * 3 && all_steps().end > 0) {
    const double most_cost =
        partitioning ? tile_graph().estimate(untiled(tile_graph(), all_steps()), true).cost : HUGE_VAL;
    if (auto tiled = cut(room, room - weights(), compact, most_cost)) return tiled;
  }
  return partitioning ? partitioning : cut(room, room, true, HUGE_VAL);
}

/// Weights are streamed if the arena may take all the room.
std::optional<Partitioning> MemoryPlanner::cut(int64_t room, int64_t arena, bool compact, double most_cost) {
  constexpr int kTries = 6;
  const bool streaming = arena == room;
  if (std::isfinite(most_cost)) {
    for (const Tiled& tiled :
         cut_to_fit(tile_graph(), all_steps(), arena, streaming).value_or(std::vector<Tiled>()))
      most_cost -= tile_graph().estimate(tiled, streaming).cost;
    if (most_cost < 0) return {};
  }
  const StepRange range = all_steps();
  Partitioning partitioning{{}, tile_graph_, compact};
  if (!add_pieces(partitioning, range, arena, arena, streaming, kTries)) return {};
  return streamed(std::move(partitioning), room);
}

/// The search knows nothing of fusion or of a kernel's own temporaries. So a piece that turns out too large
/// is cut again, with a lower `aim`.
bool MemoryPlanner::add_pieces(Partitioning& partitioning, StepRange range, int64_t arena, int64_t aim,
                               bool streaming, int tries) {
  const auto pieces = tries > 0 ? cut_to_fit(tile_graph(), range, aim, streaming) : std::nullopt;
  if (!pieces) return false;
  for (const Tiled& tiled : *pieces) {
    codegen::Partition piece = make_partition(tile_graph(), tiled);
    Partitioning::Partition partition = compile(piece.graph, partitioning.compact);
    partition.transfers = std::move(piece.transfers);
    codegen::Program trial = partition.program;
    if (streaming) stream_to_fit(std::array{Repeated{&trial}}, 0, 0, target_.limits, present_);
    const int64_t actual = footprint(trial, target_.limits, present_).arena;
    if (actual <= arena) {
      partitioning.partitions.push_back(std::move(partition));
      continue;
    }
    const double share = 0.97 * static_cast<double>(arena) / static_cast<double>(actual);
    const int64_t lower = std::llround(share * tile_graph().estimate(tiled, streaming).peak);
    if (!add_pieces(partitioning, tiled.range, arena, lower, streaming, tries - 1)) return false;
  }
  return true;
}

int64_t least_room(std::span<MemoryPlanner> planners, int64_t too_little) {
  const auto rounded = [](int64_t bytes) { return round_up(bytes, bytes > 32 << 20 ? 1 << 20 : 1 << 10); };
  const auto fit = [&](int64_t room) {
    return std::ranges::all_of(planners,
                               [&](MemoryPlanner& planner) { return planner.fit(room).has_value(); });
  };
  int64_t fails = std::max<int64_t>(too_little, 0), fits = rounded(2 * fails + 1);
  for (; !fit(fits); fits *= 4) {
    invariant(fits < int64_t{1} << 60, "a graph fits into enough memory");
    fails = fits;
  }
  for (int64_t middle = 0; (middle = rounded((fails + fits) / 2)) < fits - fits / 64;)
    (fit(middle) ? fits : fails) = middle;
  return fits;
}

}  // namespace gingham::runtime
