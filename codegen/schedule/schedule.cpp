#include "codegen/schedule/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/algorithms/library_gemm.h"
#include "codegen/memory/bindings.h"
#include "codegen/schedule/axis_order.h"
#include "codegen/schedule/ranking.h"
#include "ir/index/index_map.h"
#include "ir/library_gemm.h"

namespace gingham::codegen {
namespace {

std::string to_string(const Tiling& tiling) {
  std::string text;
  for (const auto& [name, factor] : {std::pair{"serial", tiling.serial},
                                     {"threads", tiling.threads},
                                     {"unroll", tiling.unroll},
                                     {"vector", tiling.vector}}) {
    if (factor != 1) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, factor);
  }
  return text;
}

/// Constants are laid out as the loops read them.
void fold_constants(Stage& stage, const Context& context) {
  Axes swept;
  for (const Stage::Reduction& reduction : stage.reductions) swept = swept + reduction.axes;
  for (const Stage::Store& store : stage.stores) swept = swept + store.inner;
  Stage folded = stage;
  folded.rewrite(context.constants.folding(reduces_along_memory(stage, context) ? stage.axes + swept
                                                                                : swept + stage.axes));
  // A constant that is read in several places becomes one for each.
  const size_t reads = count_tensors(folded.loads());
  if (reads + stage.stores.size() <= binding_budget(context.target) || reads <= count_tensors(stage.loads()))
    stage = std::move(folded);
}

Schedule schedule_contraction(Stage& stage, Contraction contraction, const Context& context,
                              ScheduleChoices* choices) {
  const Axes order = with_columns_last(stage.axes, contraction);
  for (Stage::Store& store : stage.stores) {
    context.layouts.choose(store, order);
    store.value = context.constants.folding(order)(store.value);
  }
  // For a GPU, a depth that has been cut into parts was arranged before that.
  if (context.target.family.cpu || !stage.keeps_order) arrange_depth(contraction, context);
  stage.axes = contraction.batch + contraction.rows + contraction.columns;
  stage.reductions[0].axes = contraction.depth;
  stage.reductions[0].term = {contraction.left * contraction.right};
  std::vector<Schedule> candidates = context.target.family.cpu
                                         ? schedule_contraction_for_cpu(contraction, context)
                                         : schedule_contraction_for_gpu(contraction, context);
  if (choices && choices->matter() && as_library_gemm(stage, context)) {
    // The library's kernels are made for GPUs.
    candidates.insert(context.target.family.cpu ? candidates.end() : candidates.begin() + 1,
                      {.dimensions = {{}, {}, {}}, .library = true});
  }
  Schedule schedule = candidates.at(choices ? choices->choose(stage, candidates) : 0);
  schedule.contraction = true;
  schedule.dimensions[kBatch].axes = static_cast<int>(contraction.batch.size());
  schedule.dimensions[kRows].axes = static_cast<int>(contraction.rows.size());
  schedule.dimensions[kColumns].axes = static_cast<int>(contraction.columns.size());
  return schedule;
}

}  // namespace

int64_t Schedule::threads() const {
  int64_t count = sweep.threads;
  for (const Tiling& dimension : dimensions) count *= dimension.threads;
  return count;
}

std::string to_string(const Schedule& schedule) {
  if (schedule.library) return std::string(kLibraryGemm);
  std::string text;
  for (const Tiling& dimension : schedule.dimensions) text += fmt::format("[{}]", to_string(dimension));
  if (const std::string sweep = to_string(schedule.sweep); !sweep.empty())
    text += fmt::format(" sweep[{}]", sweep);
  if (schedule.chunk) text += fmt::format(" chunk {}", schedule.chunk);
  for (const auto& [name, on] : {std::pair{" last-outermost", schedule.last_outermost},
                                 {" stage-left", schedule.stage_left},
                                 {" stage-right", schedule.stage_right},
                                 {" double-buffered", schedule.buffers == 2},
                                 {" matrices", schedule.matrices},
                                 {" prefetch", schedule.prefetch},
                                 {" slabs", schedule.slabs}}) {
    if (on) text += name;
  }
  return text;
}

bool reduces_along_memory(const Stage& stage, const Context& context) {
  if (stage.reductions.empty()) return false;
  if (stage.axes.empty()) return true;
  const Stage::Reduction& first = stage.reductions[0];
  const auto main = main_load(first.term[0], context);
  if (!main) return false;
  const Expr offset = context.layouts.offset_of(*main);
  const double swept = stride_along(offset, first.axes.back()), own = stride_along(offset, stage.axes.back());
  // Where the main load ignores the last axis, weights have it, and they can be laid out along it.
  if (own == 0 && as_contraction(stage, context.constants)) return false;
  return swept > 0 && (own == 0 || swept < own);
}

Schedule schedule_stage(Stage& stage, const Context& context, ScheduleChoices* choices) {
  stage.drop_single_axes();
  const bool cpu = context.target.family.cpu;
  if (const auto contraction = as_contraction(stage, context.constants);
      contraction && (cpu || fills_gpu_tiles(*contraction))) {
    return schedule_contraction(stage, *contraction, context, choices);
  }
  follow_loads(stage, context);
  const Stage::Store& first = stage.stores[0];
  if (stage.reductions.empty() && !stage.keeps_order && context.layouts.has_layout(first.target)) {
    sort_by_stride(stage.axes, context.layouts[first.target].offset_of(first.index));
  }
  for (const Stage::Store& store : stage.stores) {
    Axes order = stage.axes + store.inner;
    if (const auto main = main_load(store.value, context); main && !store.inner.empty()) {
      sort_by_stride(order, context.layouts.offset_of(*main));
    }
    context.layouts.choose(store, order);
  }
  fold_constants(stage, context);
  return cpu ? schedule_map_for_cpu(stage, context) : schedule_map_for_gpu(stage, context);
}

Schedule schedule_in_group(Stage& stage, const Context& context) {
  stage.drop_single_axes();
  const Axes as_stored = stage.axes;
  follow_loads(stage, context);
  // A transposing copy reads vectors and stores their lanes, unless the source runs on too briefly for that.
  if (!stage.axes.empty() && count_hint({stage.axes.back()}) < context.target.family.vector_width)
    stage.axes = as_stored;
  return schedule_map_for_cpu(stage, context);
}

}  // namespace gingham::codegen
