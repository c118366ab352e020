#pragma once

#include <gingham/log.h>

#include <string>
#include <vector>

namespace gingham::testing {

/// Collects log messages until destroyed.
struct LogCapture {
  LogCapture() {
    set_log_callback([this](LogLevel, std::string_view text) { lines.emplace_back(text); });
  }
  LogCapture(const LogCapture&) = delete;
  LogCapture& operator=(const LogCapture&) = delete;
  ~LogCapture() { set_log_callback({}); }

  std::vector<std::string> lines;
};

}  // namespace gingham::testing
