#include "devices/discovery/test_cache.h"

#include <fmt/format.h>

#include <charconv>
#include <ctime>
#include <sstream>

#include "devices/kernel_cache.h"
#include "support/os/files.h"
#include "support/os/quotas.h"
#include "support/text.h"

namespace gingham::devices {
namespace {

/// A crash or a hang may also come of a machine that is short of memory or very busy, so it is tried again
/// after this long.
constexpr int64_t kRetrySeconds = 3600;
/// A driver is taken to hang once it has timed out this many times in a row.
constexpr int kTimeoutsOfHang = 3;

struct Record {
  TestOutcome outcome;
  /// Of a failure: what it happened under, when, and how many times in a row.
  std::string conditions;
  int64_t time = 0;
  int count = 1;
};

KernelCache records() { return KernelCache("outcomes/" GINGHAM_VERSION); }

std::optional<Record> load(Hash key) {
  std::istringstream text(records().load(key).value_or(""));
  Record record;
  int status = 0;
  if (!(text >> status >> record.conditions >> record.time >> record.count >> std::ws)) return std::nullopt;
  record.outcome = {static_cast<TestStatus>(status), parse_test_result(text.view().substr(text.tellg()))};
  return record;
}

void store(Hash key, const Record& record) {
  records().store(key,
                  fmt::format("{} {} {} {} {}", static_cast<int>(record.outcome.status), record.conditions,
                              record.time, record.count, to_text(record.outcome.result)));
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

std::string conditions_of(const DriverTest& test, const TestOutcome& outcome) {
  if (outcome.result.failure.empty()) return "any";
  if (outcome.status == TestStatus::Finished) return test.conditions().hex();
  return mix(test.conditions(), hash_text(describe_limits() + describe_disks())).hex();
}

bool is_still_valid(const Record& record, const DriverTest& test) {
  const bool recent = std::abs(std::time(nullptr) - record.time) < kRetrySeconds;
  switch (record.outcome.status) {
    case TestStatus::Finished: return true;
    case TestStatus::Crashed: return recent || !test.isolated;
    case TestStatus::TimedOut: return recent && record.count >= kTimeoutsOfHang;
    default: return false;
  }
}

}  // namespace

TestResult run_cached(const DriverTest& test) {
  std::optional<Record> known = test.retest ? std::nullopt : load(test.key);
  if (known && known->conditions != conditions_of(test, known->outcome)) known.reset();
  if (known && is_still_valid(*known, test)) return known->outcome.result;

  Record record{.outcome = test.run(), .time = std::time(nullptr)};
  // An inconclusive run leaves the last result as it is.
  if (record.outcome.status == TestStatus::Inconclusive) return record.outcome.result;
  record.conditions = conditions_of(test, record.outcome);
  if (known && known->outcome.status == record.outcome.status) record.count += known->count;
  store(test.key, record);
  return record.outcome.result;
}

std::string to_text(const TestResult& result) { return fmt::format("{} {}", result.gflops, result.failure); }

TestResult parse_test_result(std::string_view text) {
  TestResult result;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), result.gflops).ptr;
  result.failure = trim(text.substr(rest - text.data()));
  return result;
}

}  // namespace gingham::devices
