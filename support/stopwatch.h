#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "support/log.h"

namespace gingham {

/// Logs how long each phase of compilation took.
class Stopwatch {
 public:
  /// Logs the time since the previous phase ended.
  void lap(std::string_view phase) { log_message(LogLevel::Info, "{}: {:.1f} ms", phase, restart()); }

  /// Adds that time to the phase's sum instead, for a phase that runs many times. `phase` must be a literal.
  void add(std::string_view phase) {
    auto found = std::ranges::find(sums_, phase, &Sum::first);
    if (found == sums_.end()) found = sums_.emplace(found, phase, 0);
    found->second += restart();
  }

  /// Logs all the sums in one line.
  void log_sums(std::string_view title) const {
    std::string text;
    for (const auto& [phase, sum] : sums_)
      text += fmt::format("{} {} {:.1f} ms", text.empty() ? ":" : ",", phase, sum);
    log_message(LogLevel::Info, "{}{}", title, text);
  }

 private:
  using Sum = std::pair<std::string_view, double>;

  /// Returns the milliseconds since the last call.
  double restart() {
    const auto start = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

  std::vector<Sum> sums_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace gingham
