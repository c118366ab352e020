#include "codegen/algorithms/tile_fusion.h"

#include <algorithm>

#include "codegen/cpu/attention.h"
#include "codegen/cpu/cost_model.h"
#include "codegen/cpu/overlapped_tiling.h"

namespace gingham::codegen {
namespace {

class Chainer {
 public:
  Chainer(Fused fused, const Context& context) : context_(context) {
    std::unordered_map<Value, size_t> writers;
    std::unordered_map<Value, std::vector<size_t>> readers;
    for (auto& step : fused.steps) {
      const size_t number = steps_.size();
      Values read;
      if (const Stage* stage = std::get_if<Stage>(&step)) {
        for (const Expr& load : stage->loads()) read.push_back(loaded(load));
        if (stage->stores.size() == 1 && !stage->ordered) writers[stage->stores[0].target] = number;
      } else {
        read = std::get<Control>(step).operands;
      }
      for (const Value& value : read) {
        if (readers[value].empty() || readers[value].back() != number) readers[value].push_back(number);
      }
      std::visit([&](auto& work) { steps_.emplace_back(std::move(work)); }, step);
    }
    sources_.resize(steps_.size());
    for (const auto& [value, writer] : writers) {
      if (readers[value].size() == 1 && !context.layouts.has_layout(value) &&
          !fused.placements.contains(value))
        sources_[readers[value][0]].push_back(writer);
    }
    for (std::vector<size_t>& sources : sources_) std::ranges::sort(sources);
  }

  std::vector<ChainedStep> run(bool merge) && {
    for (size_t i = 0; merge && i < steps_.size(); ++i) merge_attention(i);
    if (merge) chain_bands();
    std::vector<ChainedStep> steps;
    for (std::optional<ChainedStep>& step : steps_) {
      if (step) steps.push_back(std::move(*step));
    }
    return steps;
  }

 private:
  Stage* stage(size_t i) { return steps_[i] ? std::get_if<Stage>(&*steps_[i]) : nullptr; }

  /// The chain takes the place of the last of its parts.
  void replace(const std::vector<size_t>& parts, std::vector<std::string> origins, Pipeline chain) {
    for (const size_t part : parts) steps_[part].reset();
    for (Stage& link : chain.stages) link.origins = origins;
    steps_[parts.back()] = std::move(chain);
  }

  std::vector<std::string> origins_of(const std::vector<size_t>& parts) {
    std::vector<std::string> origins;
    for (const size_t part : parts) add_origins(origins, stage(part)->origins);
    return origins;
  }

  void merge_attention(size_t last) {
    for (const size_t middle : sources_[last]) {
      for (const size_t first : sources_[middle]) {
        if (!stage(first) || !stage(middle) || !stage(last)) continue;
        const auto formula = match_attention(*stage(first), *stage(middle), *stage(last), context_);
        if (!formula) continue;
        const std::vector parts{first, middle, last};
        if (is_native_cpu(context_.target)) {
          if (auto chain = chain_attention(*formula, *stage(last), context_))
            return replace(parts, origins_of(parts), std::move(*chain));
        } else if (auto kernel = tile_attention(*formula, *stage(last), context_.target)) {
          kernel->mixing.origins = origins_of(parts);
          steps_[first] = steps_[middle] = std::nullopt;
          steps_[last] = std::move(*kernel);
          return;
        }
      }
    }
  }

  /// Cuts the steps into the runs that gain most in all.
  void chain_bands() {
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
      replace(parts, origins_of(parts), in_bands(std::move(stages), best[end].banding, context_));
    }
  }

  const Context& context_;
  std::vector<std::optional<ChainedStep>> steps_;
  /// For each step, the stages whose one result it alone reads.
  std::vector<std::vector<size_t>> sources_;
};

}  // namespace

std::vector<ChainedStep> fuse_tiles(Fused fused, const Context& context, bool merge) {
  return Chainer(std::move(fused), context).run(merge);
}

}  // namespace gingham::codegen
