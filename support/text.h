#pragma once

#include <gingham/text.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gingham {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Keeps empty pieces; empty text has none.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Without white space at either end.
std::string_view trim(std::string_view text);

}  // namespace gingham
