#pragma once

#include <gingham/log.h>

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

namespace gingham::command {

/// Sends the library's messages, and ours, to standard error from `level` up.
void start_console(LogLevel level);

/// One message on standard error, whatever the level.
void complain(std::string_view text);
void notice(std::string_view text);

/// "0.25 GFLOP/s" or "41250 GFLOP/s".
std::string speed_text(double gflops);

/// Prints aligned columns on standard output. The first row is the heading.
void print_table(const std::vector<std::vector<std::string>>& rows);

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// While it lives, and once the work has taken a moment, shows a line on standard error if that is a
/// terminal.
class Progress {
 public:
  /// With a `total`, the line has a bar.
  explicit Progress(std::string activity, size_t total = 0);

  void advance() { ++done_; }

 private:
  std::atomic<size_t> done_ = 0;
  std::jthread painter_;
};

}  // namespace gingham::command
