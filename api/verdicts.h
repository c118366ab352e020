#pragma once

#include <functional>

#include "devices/discovery/inventory.h"
#include "support/hash.h"

// Which outcomes of a driver's tests are kept on disk, and for how long. A failure is kept only as far as it
// is known to be the driver's.

namespace gingham {

enum class Ending {
  /// The test gave its verdict: a pass, or a wrong answer.
  Finished,
  Crashed,
  TimedOut,
  /// It was killed, or stopped at an error such as a full disk, which says nothing about the driver.
  Inconclusive,
};

struct Outcome {
  Ending ending = Ending::Finished;
  devices::TestResult verdict;
};

struct Trial {
  /// Stands for the driver and what is tried on it.
  Hash key;
  /// Stands for what else a failure may be due to, such as the kernels. It is called only for failures.
  std::function<Hash()> conditions;
  std::function<Outcome()> run;
  /// Whether `run` survives a crash of the driver.
  bool isolated = false;
  /// Ignores what is on disk.
  bool retest = false;
};

/// The verdict on disk if it still stands, or else that of a new run.
devices::TestResult recall_or_run(const Trial& trial);

/// "GFLOPS FAILURE", and back.
std::string to_text(const devices::TestResult& verdict);
devices::TestResult parse_verdict(std::string_view text);

}  // namespace gingham
