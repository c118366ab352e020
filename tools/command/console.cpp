#include "console.h"

#include <fmt/core.h>
#include <gingham/process.h>
#include <gingham/text.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace gingham::command {
namespace {

/// Standard error, on which a progress line may stand.
struct Console {
  void erase_progress() {
    if (std::exchange(progress_shown, false)) std::fputs("\r\x1b[K", stderr);
  }

  std::mutex mutex;
  bool quiet = false, progress_shown = false;
} console;

/// In characters, for UTF-8.
size_t width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

void start_console(LogLevel level) {
  console.quiet = level > LogLevel::Notice;
  set_log_level(level);
  set_log_callback([](LogLevel of, std::string_view text) {
    complain(fmt::format("{}{}", of == LogLevel::Warning ? "warning: " : "", text));
  });
}

void complain(std::string_view text) {
  std::string shown = printable(text);
  for (size_t at = text.find('\n'); at != text.npos; at = text.find('\n', at + 1)) shown[at] = '\n';
  const std::lock_guard lock(console.mutex);
  console.erase_progress();
  std::fputs(fmt::format("gingham: {}\n", shown).c_str(), stderr);
}

void notice(std::string_view text) {
  if (!console.quiet) complain(text);
}

std::string speed_text(double gflops) { return fmt::format("{:.{}f} GFLOP/s", gflops, gflops < 10 ? 2 : 0); }

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width(row[i]));
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line.append(printable(row[i])).append(widths[i] - width(row[i]) + 2, ' ');
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

Progress::Progress(std::string activity, size_t total) {
  if (console.quiet || !is_terminal(stderr)) return;
  painter_ = std::jthread([=, this](const std::stop_token& stop) {
    constexpr size_t kBarWidth = 30;
    const Stopwatch watch;
    std::condition_variable_any never;
    std::unique_lock lock(console.mutex);
    while (
        !never.wait_for(lock, stop, std::chrono::milliseconds(400), [&] { return stop.stop_requested(); })) {
      const size_t done = done_;
      const std::string bar = total == 0
                                  ? ""
                                  : fmt::format(" [{:<{}}] {}/{}", std::string(done * kBarWidth / total, '='),
                                                kBarWidth, done, total);
      std::fputs(fmt::format("\r\x1b[K{}{} {:.0f} s", activity, bar, watch.milliseconds() / 1000).c_str(),
                 stderr);
      console.progress_shown = true;
    }
    console.erase_progress();
  });
}

}  // namespace gingham::command
