#include "runtime/execute/retry_policy.h"

#include <algorithm>
#include <utility>

#include "codegen/memory/precision.h"
#include "ir/transforms/fold.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/text.h"

namespace gingham::runtime {

void RetryPolicy::persist(const std::function<void()>& attempt) {
  // The memory that was refused may be free by the next compilation, and its inputs may be smaller.
  const auto relent = [this, kept = context_.keeps] {
    context_.budget.set_ceiling(INT64_MAX);
    context_.keeps = kept;
  };
  try {
    if (repeat(attempt)) relent();
  } catch (...) {
    relent();
    throw;
  }
}

bool RetryPolicy::repeat(const std::function<void()>& attempt) {
  codegen::Storage& storage = context_.compiler.storage;
  Budget& budget = context_.budget;
  std::set<std::string> widened;
  int alarms = 0;
  bool alone = false, refused = false;
  // What earlier runs left on the device is the first thing to go.
  const auto start_afresh = [&] {
    const bool had_plans = forget_();
    storage.compact = false;
    return !std::exchange(alone, true) && had_plans;
  };
  while (true) {
    try {
      attempt();
      break;
    } catch (const RangeViolation& alarm) {
      heed(alarm, ++alarms, widened);
      forget_();
    } catch (const ir::OutOfRange& error) {
      const std::string layer = codegen::layer_of_weights(error.weights);
      invariant(storage.wide_weights.insert(layer).second, "weights that keep 32 bits are not narrowed");
      widened.insert(layer);
      forget_();
    } catch (const OverBudget&) {
      if (!start_afresh() && !std::exchange(context_.keeps, false))
        fail("{} of device memory is too little for these inputs", size_text(budget.limit()));
    } catch (const devices::OutOfMemory& refusal) {
      const int64_t tried = std::min(std::exchange(context_.planned, 0), budget.limit());
      if (start_afresh()) continue;
      refused = true;
      budget.set_ceiling(tried / 4 * 3);
      budget.refresh();
      if (budget.limit() == 0) throw;
      log_message(LogLevel::Notice, "{}; planning again within {}", refusal.what(),
                  size_text(budget.limit()));
    }
  }
  if (!widened.empty()) announce(widened);
  return refused;
}

void RetryPolicy::heed(const RangeViolation& alarm, int round, std::set<std::string>& widened) {
  // Each round costs a compilation, and values that keep growing could take one for each layer.
  constexpr int kMostRounds = 4;
  codegen::Storage& storage = context_.compiler.storage;
  for (const codegen::RangeCheck& watch : alarm.range_checks) {
    if (watch.kind == codegen::RangeCheck::Kind::Float16) {
      storage.wide_results.insert(watch.layer);
      widened.insert(watch.layer);
    } else if (storage.direct_sums.insert(watch.layer).second) {
      log_message(LogLevel::Info,
                  "the input of layer '{}' has values far beyond the others, so it is now summed directly",
                  printable(watch.layer));
    }
  }
  storage.all_results_wide |= round >= kMostRounds;
}

void RetryPolicy::announce(const std::set<std::string>& layers) {
  const size_t others = layers.size() - 1;
  log_message(std::exchange(announced_, true) ? LogLevel::Info : LogLevel::Notice,
              "values in layer '{}'{} are beyond the range of {}; they are now stored as float32, and the "
              "run was repeated",
              printable(*layers.begin()), others == 0 ? "" : fmt::format(" and {} more", others),
              name(context_.compiler.storage.floats));
}

}  // namespace gingham::runtime
