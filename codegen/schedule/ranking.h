#pragma once

#include <algorithm>
#include <map>

#include "codegen/schedule/schedule.h"

// A cost model ranks its candidates. The best is taken, unless a tuner has found another to be faster.

namespace gingham::codegen {

/// Whether two schedules have the same tiles in the same order, in blocks of about the same size.
bool same_loops(const LoopSchedule& a, const LoopSchedule& b);

// Whether two schedules differ too little for a tuner to try both.
inline bool nearly_same(const CpuContraction& a, const CpuContraction& b) {
  return a.slabs == b.slabs && same_loops(a, b);
}
inline bool nearly_same(const GpuContraction& a, const GpuContraction& b) {
  return a.chunk == b.chunk && same_loops(a, b);
}
inline bool nearly_same(const GpuAttention&, const GpuAttention&) { return false; }

/// The best few of the schedules that a cost model has rated, no two of them nearly the same.
template <typename Kind>
class Ranking {
 public:
  void offer(const Kind& schedule, double cost) {
    if (best_.size() == kMostCandidates && cost >= best_.back().first) return;
    const auto like =
        std::ranges::find_if(best_, [&](const Rated& each) { return nearly_same(each.second, schedule); });
    if (like != best_.end()) {
      if (like->first <= cost) return;
      best_.erase(like);
    }
    best_.emplace(std::ranges::upper_bound(best_, cost, {}, &Rated::first), cost, schedule);
    if (best_.size() > kMostCandidates) best_.pop_back();
  }

  /// The best comes first, and of equals the one that was offered first.
  std::vector<Schedule> schedules() const {
    std::vector<Schedule> all;
    for (const Rated& each : best_) all.emplace_back(each.second);
    return all;
  }

 private:
  using Rated = std::pair<double, Kind>;
  /// Schedules for each stage. A tuner compiles and times the model once for each, so this bounds its time.
  static constexpr size_t kMostCandidates = 12;

  std::vector<Rated> best_;
};

/// Which candidate each stage takes. Stages of the same sizes and work have the same key.
class ScheduleChoices {
 public:
  /// Schedules are named by their text, the cost model's best first.
  struct Offer {
    Hash key;
    std::vector<std::string> candidates;
    size_t chosen = 0;
  };

  /// Part of every key: what tells the device from others.
  Hash scope;
  /// A schedule that is not among a stage's candidates is ignored, so these may come from any build.
  std::map<Hash, std::string> wanted;
  /// For tests: any other stage takes the generated candidate that its key draws, instead of the best.
  bool by_lot = false;
  /// If present, each launch adds what was offered for its stages.
  std::optional<std::vector<std::vector<Offer>>> launches;

  /// Whether choose() does anything but take the best.
  bool matter() const { return !wanted.empty() || launches || by_lot; }
  /// Decides among a stage's candidates, of which the cost model's best comes first.
  Offer choose(const Stage& stage, const std::vector<Schedule>& candidates) const;
};

}  // namespace gingham::codegen
