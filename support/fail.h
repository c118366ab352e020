#pragma once

#include <fmt/core.h>
#include <gingham/error.h>

#include <source_location>

namespace gingham {

/// Reports something that the user can mend.
template <typename E = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a broken invariant of ours.
[[noreturn]] void bug(std::string_view what, std::source_location where = std::source_location::current());

inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) bug(what, where);
}

}  // namespace gingham
