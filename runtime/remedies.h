#pragma once

#include "runtime/workshop.h"

namespace gingham::runtime {

/// Gets a run past an alarm or a lack of memory: it changes how the workshop compiles, and tries again.
class Remedies {
 public:
  /// `forget` drops all plans and frees their memory, and says whether there were any.
  Remedies(Workshop& workshop, std::function<bool()> forget)
      : workshop_(workshop), forget_(std::move(forget)) {}

  /// `attempt` must change nothing when it throws.
  void persist(const std::function<void()>& attempt);

 private:
  /// Says whether it had to plan for less than the budget.
  bool repeat(const std::function<void()>& attempt);
  void heed(const Alarm& alarm, int round, std::set<std::string>& widened);
  void announce(const std::set<std::string>& layers);

  Workshop& workshop_;
  std::function<bool()> forget_;
  bool announced_ = false;
};

}  // namespace gingham::runtime
