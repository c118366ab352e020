#pragma once

#include "runtime/specialize/compile_context.h"

namespace gingham::runtime {

/// Gets a run past an alarm or a lack of memory: it changes how the workshop compiles, and tries again.
class RetryPolicy {
 public:
  /// `forget` drops all plans and frees their memory, and says whether there were any.
  RetryPolicy(CompileContext& context, std::function<bool()> forget)
      : context_(context), forget_(std::move(forget)) {}

  /// `attempt` must change nothing when it throws.
  void persist(const std::function<void()>& attempt);

 private:
  /// Says whether it had to plan for less than the budget.
  bool repeat(const std::function<void()>& attempt);
  void heed(const RangeViolation& alarm, int round, std::set<std::string>& widened);
  void announce(const std::set<std::string>& layers);

  CompileContext& context_;
  std::function<bool()> forget_;
  bool announced_ = false;
};

}  // namespace gingham::runtime
