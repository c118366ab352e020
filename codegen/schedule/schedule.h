#pragma once

#include "codegen/contraction.h"
#include "codegen/memory/layouts.h"

namespace gingham::codegen {

class ScheduleChoices;

/// How one counter over some neighbouring axes is cut up. A tile is threads × unroll × vector elements, a
/// work-group takes `serial` tiles one after another, and the grid covers the rest.
struct Tiling {
  int axes = 0;
  int64_t serial = 1, threads = 1, unroll = 1, vector = 1;

  int64_t tile() const { return threads * unroll * vector; }
};

/// The dimensions of a contraction's schedule.
constexpr size_t kBatch = 0, kRows = 1, kColumns = 2;

/// How a stage runs. CPUs and GPUs choose differently and are lowered alike: with one thread the barriers
/// vanish.
struct Schedule {
  /// They take the stage's axes in order.
  std::vector<Tiling> dimensions;
  /// Over reduced and inner axes: threads that share them, lanes along the last, and how many points are
  /// unrolled.
  Tiling sweep;
  /// Neighbouring threads differ in the sweep rather than in the last dimension.
  bool sweep_threads_adjacent = false;
  /// The serial loop over the last dimension encloses the others.
  bool last_outermost = false;

  // Contractions only.
  bool contraction = false;
  /// Whether each operand is copied to local memory first.
  bool stage_left = false, stage_right = false;
  /// If not 0, both operands pass through local memory, this much of the depth at a time, in one or two
  /// buffers. Each of `sweep.threads` slices of the group multiplies its share of a chunk.
  int64_t chunk = 0, buffers = 1;
  /// With a chunk: matrix units multiply. A dimension's `vector` is then a side of their matrices and its
  /// `threads` are subgroups, of `sweep.threads` each.
  bool matrices = false;
  /// The next tile of weights is fetched while this one is in use.
  bool prefetch = false;
  /// A block takes the depth slab by slab, with its sums in local memory in between; see slab_axes().
  bool slabs = false;
  /// The device's library does it all; see bare_gemm.h. Only tuning chooses this.
  bool library = false;

  int64_t threads() const;
};

std::string to_string(const Schedule& schedule);

/// Orders the stage's axes, lays out its targets, and picks the schedule that the target's cost model rates
/// best, or the one that `choices` wants.
Schedule schedule_stage(Stage& stage, const Context& context, ScheduleChoices* choices = nullptr);

/// For a stage that one CPU thread runs as a whole, as when it copies a tile to local memory.
Schedule schedule_in_group(Stage& stage, const Context& context);

// The cost models. The stage's axes are in order, and its targets laid out. A list has the best first.
Schedule schedule_map_for_cpu(const Stage& stage, const Context& context);
Schedule schedule_map_for_gpu(const Stage& stage, const Context& context);
std::vector<Schedule> schedule_contraction_for_cpu(const Contraction& contraction, const Context& context);
std::vector<Schedule> schedule_contraction_for_gpu(const Contraction& contraction, const Context& context);

/// Whether a GPU gains from tiling this contraction through local memory.
bool fills_gpu_tiles(const Contraction& contraction);
/// How much of the depth one work-group should take. Less than all of it, where tiles alone leave the GPU
/// idle.
int64_t gpu_depth_per_part(const Contraction& contraction, const Context& context);

/// Whether the stage's main load runs along its reduced axes rather than along its own.
bool reduces_along_memory(const Stage& stage, const Context& context);

}  // namespace gingham::codegen
