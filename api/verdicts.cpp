#include "api/verdicts.h"

#include <fmt/format.h>
#include <gingham/gingham.h>

#include <charconv>
#include <ctime>
#include <sstream>

#include "devices/kernel_cache.h"
#include "support/os/files.h"
#include "support/os/quotas.h"
#include "support/text.h"

namespace gingham {
namespace {

/// A crash or a hang may also come of a machine that is short of memory or very busy, so it is tried again
/// after this long.
constexpr int64_t kLapseSeconds = 3600;
/// A driver is taken to hang once it has timed out this many times in a row.
constexpr int kTimeoutsOfHang = 3;

struct Record {
  Outcome outcome;
  /// Of a failure: what it happened under, when, and how many times in a row.
  std::string conditions;
  int64_t time = 0;
  int count = 1;
};

devices::KernelCache records() { return devices::KernelCache(fmt::format("outcomes/{}", version())); }

std::optional<Record> load(Hash key) {
  std::istringstream text(records().load(key).value_or(""));
  Record record;
  int ending = 0;
  if (!(text >> ending >> record.conditions >> record.time >> record.count >> std::ws)) return std::nullopt;
  record.outcome = {static_cast<Ending>(ending), parse_verdict(text.view().substr(text.tellg()))};
  return record;
}

void store(Hash key, const Record& record) {
  records().store(key,
                  fmt::format("{} {} {} {} {}", static_cast<int>(record.outcome.ending), record.conditions,
                              record.time, record.count, to_text(record.outcome.verdict)));
}

/// Drivers write their code to the cache and to temporary files, and some abort if they cannot.
std::string describe_disks() {
  constexpr uintmax_t kLeastRoom = 16 << 20;
  std::error_code ignored;
  std::string text;
  for (const auto& folder : {cache_folder(), std::filesystem::temp_directory_path(ignored)})
    text += std::filesystem::space(folder, ignored).available < kLeastRoom ? "full " : "free ";
  return text;
}

std::string conditions_of(const Trial& trial, const Outcome& outcome) {
  if (outcome.verdict.failure.empty()) return "any";
  if (outcome.ending == Ending::Finished) return trial.conditions().hex();
  return mix(trial.conditions(), hash_text(describe_limits() + describe_disks())).hex();
}

bool stands(const Record& record, const Trial& trial) {
  const bool recent = std::abs(std::time(nullptr) - record.time) < kLapseSeconds;
  switch (record.outcome.ending) {
    case Ending::Finished: return true;
    case Ending::Crashed: return recent || !trial.isolated;
    case Ending::TimedOut: return recent && record.count >= kTimeoutsOfHang;
    default: return false;
  }
}

}  // namespace

devices::TestResult recall_or_run(const Trial& trial) {
  std::optional<Record> known = trial.retest ? std::nullopt : load(trial.key);
  if (known && known->conditions != conditions_of(trial, known->outcome)) known.reset();
  if (known && stands(*known, trial)) return known->outcome.verdict;

  Record record{.outcome = trial.run(), .time = std::time(nullptr)};
  // An inconclusive run leaves the last verdict as it is.
  if (record.outcome.ending == Ending::Inconclusive) return record.outcome.verdict;
  record.conditions = conditions_of(trial, record.outcome);
  if (known && known->outcome.ending == record.outcome.ending) record.count += known->count;
  store(trial.key, record);
  return record.outcome.verdict;
}

std::string to_text(const devices::TestResult& verdict) {
  return fmt::format("{} {}", verdict.gflops, verdict.failure);
}

devices::TestResult parse_verdict(std::string_view text) {
  devices::TestResult verdict;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), verdict.gflops).ptr;
  verdict.failure = trim(text.substr(rest - text.data()));
  return verdict;
}

}  // namespace gingham
