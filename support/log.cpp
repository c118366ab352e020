#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <mutex>
#include <set>

namespace gingham {
namespace {

/// Where messages go is a property of the process, like standard error itself.
struct Log {
  Log() { console.set_pattern("gingham: %v"); }

  std::atomic<LogLevel> level = LogLevel::Notice;
  std::recursive_mutex mutex;
  std::function<void(LogLevel, std::string_view)> callback;
  std::set<std::string, std::less<>> said;
  spdlog::logger console{"gingham", std::make_shared<spdlog::sinks::stderr_sink_st>()};
};

Log& process_log() {
  static Log log;
  return log;
}

}  // namespace

void set_log_level(LogLevel level) { process_log().level = level; }

void set_log_callback(std::function<void(LogLevel, std::string_view)> callback) {
  const std::lock_guard lock(process_log().mutex);
  process_log().callback = std::move(callback);
}

bool log_enabled(LogLevel level) { return level >= process_log().level; }

void log_text(LogLevel level, std::string_view text) {
  if (!log_enabled(level)) return;
  Log& log = process_log();
  const std::lock_guard lock(log.mutex);
  if (log.callback) {
    log.callback(level, text);
  } else {
    log.console.info("{}{}", level == LogLevel::Warning ? "warning: " : "", text);
  }
}

void log_once(LogLevel level, std::string_view text) {
  if (!log_enabled(level)) return;
  const std::lock_guard lock(process_log().mutex);
  if (process_log().said.emplace(text).second) log_text(level, text);
}

}  // namespace gingham
