#pragma once

#include "codegen/compile.h"
#include "codegen/partition/partition.h"
#include "codegen/schedule/ranking.h"
#include "runtime/memory/streaming.h"

namespace gingham::runtime {

/// The programs that compute a graph one after another, before the device has seen them.
struct Partitioning {
  struct Partition {
    codegen::Program program;
    codegen::TileTransfers transfers;
    /// What the cost models offered a tuner for it.
    codegen::ScheduleChoices choices;
    /// The formulas of the program's last inputs, which follow from parameters.
    ir::Values derived;
  };

  std::vector<Partition> partitions;
  /// Null if the graph is not cut, and its one partition takes its inputs and gives its outputs.
  std::shared_ptr<const codegen::TileGraph> tile_graph;
  bool compact = false;
};

/// Finds the cheapest way to run a graph in a given amount of device memory.
class MemoryPlanner {
 public:
  /// `present` takes no further room. Without `keep_weights`, all others are streamed.
  MemoryPlanner(const ir::Graph& graph, const ir::Target& target, codegen::Options options,
                const Weights& present, bool keep_weights)
      : graph_(graph),
        target_(target),
        options_(std::move(options)),
        present_(present),
        keep_weights_(keep_weights) {}

  /// The graph in one piece, with its weights packed as the options say. They are streamed only if compact.
  std::optional<Partitioning> fit_whole(int64_t room);
  /// By all means: in another order, with compact weights, in tiles, and with streamed weights.
  std::optional<Partitioning> fit(int64_t room);

  Footprint need(const Partitioning& partitioning) const;

 private:
  Partitioning::Partition compile(const ir::Graph& graph, bool compact) const;
  /// Null if the graph has tensors too large for the device to address.
  const Partitioning* whole(bool compact, int64_t room);
  const codegen::TileGraph& tile_graph();
  codegen::StepRange all_steps();
  std::optional<Partitioning> resident(bool compact, int64_t room);
  std::optional<Partitioning> streamed(Partitioning partitioning, int64_t room) const;
  std::optional<Partitioning> cut(int64_t room, int64_t arena, bool compact, double most_cost);
  bool add_pieces(Partitioning& partitioning, codegen::StepRange range, int64_t arena, int64_t aim,
                  bool streaming, int tries);

  const ir::Graph& graph_;
  const ir::Target& target_;
  codegen::Options options_;
  const Weights& present_;
  bool keep_weights_;
  /// By `compact`.
  std::array<std::optional<Partitioning>, 2> wholes_;
  std::shared_ptr<const codegen::TileGraph> tile_graph_;
};

/// A room above `too_little` that fit() succeeds with for each of them, within a few percent of the least:
/// whole KiB, and from 32 MiB on whole MiB.
int64_t least_room(std::span<MemoryPlanner> planners, int64_t too_little);

}  // namespace gingham::runtime
