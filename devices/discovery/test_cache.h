#pragma once

#include <functional>

#include "devices/discovery/inventory.h"
#include "support/hash.h"

// Caches the results of driver tests on disk. A failure is cached only while it is likely to be the driver's
// fault.

namespace gingham::devices {

enum class TestStatus {
  /// The test ran to its end: a pass, or a wrong answer.
  Finished,
  Crashed,
  TimedOut,
  /// It was killed, or stopped at an error such as a full disk, which says nothing about the driver.
  Inconclusive,
};

struct TestOutcome {
  TestStatus status = TestStatus::Finished;
  TestResult result;
};

struct DriverTest {
  /// Identifies the driver and the test.
  Hash key;
  /// A hash of other possible causes of a failure, such as the kernels. A cached failure expires when it
  /// changes.
  std::function<Hash()> conditions;
  std::function<TestOutcome()> run;
  /// Whether `run` survives a crash of the driver.
  bool isolated = false;
  /// Ignores what is on disk.
  bool retest = false;
};

/// Returns the cached result if it is still valid, and otherwise runs the test.
TestResult run_cached(const DriverTest& test);

/// Converts a result to the text "GFLOPS FAILURE", and back.
std::string to_text(const TestResult& result);
TestResult parse_test_result(std::string_view text);

}  // namespace gingham::devices
