#include "codegen/schedule/scheduler.h"
#include "codegen/algorithms/choose.h"
#include "codegen/cpu/cost_model.h"
#include "codegen/cpu/schedule.h"
#include "codegen/cpu/slabs.h"
#include "codegen/gpu/schedule.h"
#include "codegen/memory/bindings.h"
#include "codegen/schedule/axis_order.h"
#include "codegen/schedule/library_gemm.h"

namespace gingham::codegen {
namespace {

/// Lays out the constants of a map in the order that its loops read them.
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

MapSchedule schedule_map(Stage& stage, const Context& context) {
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
  return is_native_cpu(context.target) ? schedule_map_for_cpu(stage, context)
                                       : schedule_map_for_gpu(stage, context);
}

/// Fills in the schedules of one kernel.
class KernelScheduler {
 public:
  KernelScheduler(ScheduledKernel& kernel, const Context& context, ScheduleChoices* choices)
      : kernel_(kernel),
        target_(context.target),
        context_{target_, context.constants, context.layouts},
        choices_(choices && choices->matter() ? choices : nullptr) {
    if (const auto& fusion = kernel.pipeline.fusion) {
      // One core takes a block through all the stages.
      target_.family.compute_units = 1;
      target_.limits.local_memory_bytes = fusion->stage_bytes;
    }
  }

  void run() {
    for (Stage& stage : kernel_.pipeline.stages) kernel_.schedules.push_back(schedule(stage));
  }

 private:
  Schedule schedule(Stage& stage) {
    verify(stage);
    if (const auto& attention = kernel_.pipeline.attention) {
      for (const Stage::Store& store : stage.stores)
        context_.layouts.choose(store, with_columns_last(stage.axes, attention->mixing));
      return choose(stage, rank_gpu_attention(*attention, stage, target_));
    }
    stage.drop_single_axes();
    const auto contraction = as_contraction(stage, context_.constants);
    if (contraction && (target_.family.cpu || fills_gpu_tiles(*contraction)))
      return schedule_contraction(stage, *contraction);
    return schedule_map(stage, context_);
  }

  Schedule schedule_contraction(Stage& stage, Contraction contraction) {
    const Axes order = with_columns_last(stage.axes, contraction);
    for (Stage::Store& store : stage.stores) {
      context_.layouts.choose(store, order);
      store.value = context_.constants.folding(order)(store.value);
    }
    const bool cpu = target_.family.cpu;
    if (cpu) {
      order_depth(contraction, context_);
      cut_into_slabs(contraction, target_.family);
    } else if (!stage.keeps_order) {
      // The weights of a depth that has been split into parts were packed before the split.
      pack_for_gpu(contraction, context_);
    }
    stage.axes = contraction.batch + contraction.rows + contraction.columns;
    stage.reductions[0].axes = contraction.depth;
    stage.reductions[0].term = {contraction.left * contraction.right};

    std::vector<Schedule> candidates =
        cpu ? rank_cpu_contraction(contraction, context_) : rank_gpu_contraction(contraction, context_);
    // The library's kernels are made for GPUs, so a CPU tries them last.
    if (const auto gemm = choices_ ? as_library_gemm(stage, context_) : std::nullopt)
      candidates.insert(cpu ? candidates.end() : candidates.begin() + 1, *gemm);
    Schedule chosen = choose(stage, candidates);
    if (auto* tiles = std::get_if<CpuContraction>(&chosen)) pack_operands(*tiles, contraction, context_);
    return chosen;
  }

  Schedule choose(const Stage& stage, const std::vector<Schedule>& candidates) {
    if (!choices_ || candidates.size() < 2) return candidates.at(0);
    return candidates[kernel_.offers.emplace_back(choices_->choose(stage, candidates)).chosen];
  }

  ScheduledKernel& kernel_;
  Target target_;
  Context context_;
  const ScheduleChoices* choices_;
};

}  // namespace

void schedule_tasks(Tasks& tasks, const Context& context, ScheduleChoices* choices) {
  for (auto& step : tasks) {
    Task* task = std::get_if<Task>(&step);
    if (!task) continue;
    if (!task->pipeline) task->pipeline = choose_algorithm(task->stage, context);
    if (task->pipeline->fusion || task->pipeline->attention) {
      task->kernels = {{*task->pipeline}};
    } else {
      for (const Stage& stage : task->pipeline->stages) task->kernels.push_back({Pipeline{{stage}}});
    }
    for (ScheduledKernel& kernel : task->kernels) KernelScheduler(kernel, context, choices).run();
  }
}

}  // namespace gingham::codegen
