#include "runtime/specialize/retry_policy.h"

#include <algorithm>
#include <utility>

#include "codegen/memory/precision.h"
#include "ir/transforms/fold.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/text.h"

namespace gingham::runtime {

RetryPolicy::~RetryPolicy() {
  if (succeeded_ && !refused_) return;
  // The memory that was refused may be free by the next compilation, and its inputs may be smaller.
  context_.budget.set_ceiling(INT64_MAX);
  context_.keeps = kept_;
}

void RetryPolicy::recover() {
  Budget& budget = context_.budget;
  try {
    throw;
  } catch (const RangeViolation& violation) {
    widen(violation);
    dispatcher_.clear();
  } catch (const ir::OutOfRange& error) {
    const std::string layer = codegen::layer_of_weights(error.weights);
    invariant(context_.compiler.storage.wide_weights.insert(layer).second,
              "weights that keep 32 bits are not narrowed");
    widened_.insert(layer);
    dispatcher_.clear();
  } catch (const OverBudget&) {
    if (!free_memory() && !std::exchange(context_.keeps, false))
      fail("{} of device memory is too little for these inputs", size_text(budget.limit()));
  } catch (const devices::OutOfMemory& refusal) {
    const int64_t tried = std::min(std::exchange(context_.planned, 0), budget.limit());
    if (free_memory()) return;
    refused_ = true;
    budget.set_ceiling(tried / 4 * 3);
    budget.refresh();
    if (budget.limit() == 0) throw;
    log_message(LogLevel::Notice, "{}; planning again within {}", refusal.what(), size_text(budget.limit()));
  }
}

bool RetryPolicy::free_memory() {
  for (auto& [name, state] : context_.states) state = {{TransferQueue(context_.device).fetch(state.value)}};
  const bool had_plans = dispatcher_.clear();
  context_.compiler.storage.compact = false;
  return !std::exchange(freed_, true) && had_plans;
}

void RetryPolicy::widen(const RangeViolation& violation) {
  // Each round costs a compilation, and values that keep growing could take one for each layer.
  constexpr int kMostRounds = 4;
  codegen::Storage& storage = context_.compiler.storage;
  for (const codegen::RangeCheck& check : violation.range_checks) {
    if (check.kind == codegen::RangeCheck::Kind::Float16) {
      storage.wide_results.insert(check.layer);
      widened_.insert(check.layer);
    } else if (storage.direct_sums.insert(check.layer).second) {
      log_message(LogLevel::Info,
                  "the input of layer '{}' has values far beyond the others, so it is now summed directly",
                  printable(check.layer));
    }
  }
  storage.all_results_wide |= ++violations_ >= kMostRounds;
}

void RetryPolicy::succeeded() {
  succeeded_ = true;
  if (widened_.empty()) return;
  const size_t others = widened_.size() - 1;
  log_message(std::exchange(context_.told_of_widening, true) ? LogLevel::Info : LogLevel::Notice,
              "values in layer '{}'{} are beyond the range of {}; they are now stored as float32, and the "
              "run was repeated",
              printable(*widened_.begin()), others == 0 ? "" : fmt::format(" and {} more", others),
              name(context_.compiler.storage.floats));
}

}  // namespace gingham::runtime
