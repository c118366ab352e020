#pragma once

#include <map>

#include "codegen/schedule/schedule.h"

// A cost model ranks its candidates. The best is taken, unless a tuner has found another to be faster.

namespace gingham::codegen {

/// The best few of the schedules that a cost model has rated, no two of them nearly the same.
class Ranking {
 public:
  void offer(const Schedule& schedule, double cost);
  /// The best first.
  std::vector<Schedule> take() && { return std::move(schedules_); }

 private:
  std::vector<Schedule> schedules_;
  std::vector<double> costs_;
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
  /// A position in `candidates`.
  size_t choose(const Stage& stage, const std::vector<Schedule>& candidates);
  /// The stages chosen for since the last call make up one launch.
  void end_launch();

 private:
  std::vector<Offer> pending_;
};

}  // namespace gingham::codegen
