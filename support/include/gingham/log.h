#pragma once

#include <gingham/export.h>

#include <functional>
#include <string_view>

namespace gingham {

enum class LogLevel { Debug, Info, Notice, Warning, Off };

/// Messages below `level` are dropped. The default is Notice.
GINGHAM_API void set_log_level(LogLevel level);

/// Hands messages to `callback`, one call at a time, instead of standard error. An empty one restores that.
GINGHAM_API void set_log_callback(std::function<void(LogLevel, std::string_view)> callback);

}  // namespace gingham
