#include "codegen/algorithms/tile_fusion.h"

#include <algorithm>

#include "codegen/cpu/attention.h"
#include "codegen/cpu/cost_model.h"
#include "codegen/cpu/overlapped_tiling.h"
#include "codegen/gpu/schedule.h"

namespace gingham::codegen {
namespace {

class TileFuser {
 public:
  TileFuser(Fused fused, const Context& context) : context_(context) {
    std::unordered_map<Value, size_t> writers;
    std::unordered_map<Value, std::vector<size_t>> readers;
    for (auto& step : fused.steps) {
      const size_t number = steps_.size();
      Values read;
      if (Stage* stage = std::get_if<Stage>(&step)) {
        for (const Expr& load : stage->loads()) read.push_back(loaded(load));
        if (stage->stores.size() == 1 && !stage->ordered) writers[stage->stores[0].target] = number;
        steps_.emplace_back(Task{std::move(*stage)});
      } else {
        read = std::get<Control>(step).operands;
        steps_.emplace_back(std::get<Control>(step));
      }
      for (const Value& value : read) {
        if (readers[value].empty() || readers[value].back() != number) readers[value].push_back(number);
      }
    }
    sources_.resize(steps_.size());
    for (const auto& [value, writer] : writers) {
      if (readers[value].size() == 1 && !context.layouts.has_layout(value) &&
          !fused.placements.contains(value))
        sources_[readers[value][0]].push_back(writer);
    }
    for (std::vector<size_t>& sources : sources_) std::ranges::sort(sources);
  }

  Tasks run(bool merge) && {
    for (size_t i = 0; merge && i < steps_.size(); ++i) merge_attention(i);
    if (merge) merge_bands();
    Tasks steps;
    for (auto& step : steps_) {
      if (step) steps.push_back(std::move(*step));
    }
    return steps;
  }

 private:
  /// Null unless step `i` is a stage that has not been merged.
  const Stage* stage(size_t i) const {
    const Task* task = steps_[i] ? std::get_if<Task>(&*steps_[i]) : nullptr;
    return task && !task->pipeline ? &task->stage : nullptr;
  }

  /// The pipeline takes the place of the last of its parts.
  void replace(const std::vector<size_t>& parts, Pipeline pipeline) {
    Stage last = *stage(parts.back());
    last.origins.clear();
    for (const size_t part : parts) {
      add_origins(last.origins, stage(part)->origins);
      steps_[part].reset();
    }
    for (Stage& each : pipeline.stages) each.origins = last.origins;
    steps_[parts.back()] = Task{std::move(last), std::move(pipeline)};
  }

  void merge_attention(size_t last) {
    for (const size_t middle : sources_[last]) {
      for (const size_t first : sources_[middle]) {
        if (!stage(first) || !stage(middle) || !stage(last)) continue;
        const auto formula = match_attention(*stage(first), *stage(middle), *stage(last), context_);
        if (!formula) continue;
        std::optional<Pipeline> pipeline;
        if (is_native_cpu(context_.target)) {
          pipeline = fuse_cpu_attention(*formula, *stage(last), context_);
        } else if (!rank_gpu_attention(*formula, *stage(last), context_.target).empty()) {
          pipeline = {.stages = {*stage(last)}, .attention = formula};
        }
        if (pipeline) return replace({first, middle, last}, std::move(*pipeline));
      }
    }
  }

  /// Finds by dynamic programming the runs of stages whose overlapped tiling gains most in all.
  void merge_bands() {
    // Stages in one run. An estimate: each adds rows that two bands both compute.
    constexpr size_t kLongest = 4;
    if (!is_native_cpu(context_.target)) return;
    struct Choice {
      double gain = 0;
      size_t length = 1;
      Banding banding;
    };
    // best[n] is for the first n steps, and names their last run.
    std::vector<Choice> best(steps_.size() + 1);
    for (size_t end = 1; end <= steps_.size(); ++end) {
      best[end].gain = best[end - 1].gain;
      std::vector<const Stage*> run;
      for (size_t i = end; i-- > 0 && run.size() < kLongest && stage(i);) {
        if (!run.empty() && std::ranges::count(sources_[i + 1], i) == 0) break;
        run.insert(run.begin(), stage(i));
        if (run.size() == 1) continue;
        const Banding banding = choose_bands(run, context_);
        if (best[i].gain + banding.gain > best[end].gain && banding.gain > 0)
          best[end] = {best[i].gain + banding.gain, run.size(), banding};
      }
    }
    for (size_t end = steps_.size(); end > 0; end -= best[end].length) {
      if (best[end].length == 1) continue;
      std::vector<size_t> parts;
      std::vector<Stage> stages;
      for (size_t i = end - best[end].length; i < end; ++i) {
        parts.push_back(i);
        stages.push_back(*stage(i));
      }
      replace(parts, in_bands(std::move(stages), best[end].banding, context_));
    }
  }

  const Context& context_;
  std::vector<std::optional<Tasks::value_type>> steps_;
  /// For each step, the stages whose one result it alone reads.
  std::vector<std::vector<size_t>> sources_;
};

}  // namespace

Tasks fuse_tiles(Fused fused, const Context& context, bool merge) {
  return TileFuser(std::move(fused), context).run(merge);
}

}  // namespace gingham::codegen
