#pragma once

#include <fmt/core.h>
#include <gingham/log.h>

namespace gingham {

bool log_enabled(LogLevel level);
void log_text(LogLevel level, std::string_view text);

/// Logs `text` unless this process has logged the same text before.
void log_once(LogLevel level, std::string_view text);

template <typename... Args>
void log_message(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (log_enabled(level)) log_text(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gingham
