#include "codegen/schedule/ranking.h"

#include <bit>

#include "support/containers.h"

namespace gingham::codegen {
namespace {

/// Tuned schedules are stored under this key, so it must not change.
Hash key_of(const Stage& stage, const std::string& best) {
  std::string text = best + to_string(extents(stage.axes));
  for (const Stage::Reduction& reduction : stage.reductions) text += "/" + to_string(extents(reduction.axes));
  return mix(mix(hash_text(text), stage.loads().size()), arithmetic_cost(stage.expressions()));
}

}  // namespace

bool same_loops(const LoopSchedule& a, const LoopSchedule& b) {
  const auto form = [](const Tiling& tiling) {
    return std::tuple(tiling.threads, tiling.unroll, tiling.vector,
                      std::bit_width(static_cast<uint64_t>(tiling.serial)) / 2);
  };
  return a.last_outermost == b.last_outermost && a.sweep.threads == b.sweep.threads &&
         std::ranges::equal(a.dimensions, b.dimensions, {}, form, form);
}

ScheduleChoices::Offer ScheduleChoices::choose(const Stage& stage,
                                               const std::vector<Schedule>& candidates) const {
  Offer offer;
  for (const Schedule& candidate : candidates) offer.candidates.push_back(to_string(candidate));
  offer.key = mix(scope, key_of(stage, offer.candidates[0]));
  size_t position = by_lot ? offer.key.low % candidates.size() : 0;
  if (std::holds_alternative<LibraryGemm>(candidates[position])) position = 0;
  if (const auto found = wanted.find(offer.key); found != wanted.end())
    position = index_in(offer.candidates, found->second);
  offer.chosen = position < candidates.size() ? position : 0;
  return offer;
}

}  // namespace gingham::codegen
