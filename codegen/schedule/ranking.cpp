#include "codegen/schedule/ranking.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace gingham::codegen {
namespace {

constexpr size_t kMostCandidates = 12;

/// The same tiles in the same order, in blocks of about the same size.
bool nearly_same(const Schedule& a, const Schedule& b) {
  const auto form = [](const Tiling& tiling) {
    return std::tuple(tiling.threads, tiling.unroll, tiling.vector,
                      std::bit_width(static_cast<uint64_t>(tiling.serial)) / 2);
  };
  return a.last_outermost == b.last_outermost && a.chunk == b.chunk && a.slabs == b.slabs &&
         a.sweep.threads == b.sweep.threads && std::ranges::equal(a.dimensions, b.dimensions, {}, form, form);
}

Hash key_of(const Stage& stage, const std::string& best) {
  std::string text = best + to_string(extents(stage.axes));
  for (const Stage::Reduction& reduction : stage.reductions) text += "/" + to_string(extents(reduction.axes));
  return mix(mix(hash_text(text), stage.loads().size()), arithmetic_cost(stage.expressions()));
}

}  // namespace

void Ranking::offer(const Schedule& schedule, double cost) {
  if (costs_.size() == kMostCandidates && cost >= costs_.back()) return;
  const auto like =
      std::ranges::find_if(schedules_, [&](const Schedule& s) { return nearly_same(s, schedule); });
  if (like != schedules_.end()) {
    const auto like_cost = costs_.begin() + (like - schedules_.begin());
    if (*like_cost <= cost) return;
    costs_.erase(like_cost);
    schedules_.erase(like);
  } else if (costs_.size() == kMostCandidates) {
    costs_.pop_back();
    schedules_.pop_back();
  }
  const auto place = std::ranges::upper_bound(costs_, cost);
  schedules_.insert(schedules_.begin() + (place - costs_.begin()), schedule);
  costs_.insert(place, cost);
}

size_t ScheduleChoices::choose(const Stage& stage, const std::vector<Schedule>& candidates) {
  if (candidates.size() < 2 || !matter()) return 0;
  Offer offer;
  for (const Schedule& candidate : candidates) offer.candidates.push_back(to_string(candidate));
  offer.key = mix(scope, key_of(stage, offer.candidates[0]));
  size_t position = by_lot ? offer.key.low % candidates.size() : 0;
  if (candidates[position].library) position = 0;
  if (const auto found = wanted.find(offer.key); found != wanted.end())
    position = std::ranges::find(offer.candidates, found->second) - offer.candidates.begin();
  offer.chosen = position < candidates.size() ? position : 0;
  if (launches) pending_.push_back(offer);
  return offer.chosen;
}

void ScheduleChoices::end_launch() {
  if (launches) launches->push_back(std::exchange(pending_, {}));
}

}  // namespace gingham::codegen
