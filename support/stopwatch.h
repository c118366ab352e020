#pragma once

#include <chrono>

#include "support/log.h"

namespace gingham {

/// Logs how long each phase of compilation took.
class Stopwatch {
 public:
  void lap(std::string_view phase) {
    const auto now = std::chrono::steady_clock::now();
    log_message(LogLevel::Info, "{}: {:.1f} ms", phase,
                std::chrono::duration<double, std::milli>(now - last_).count());
    last_ = now;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace gingham
