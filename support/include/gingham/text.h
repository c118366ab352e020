#pragma once

#include <gingham/export.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace gingham {

/// "512 B", "1.5 MiB".
GINGHAM_API std::string size_text(int64_t bytes);

/// Lowers ASCII letters only.
GINGHAM_API std::string lower_case(std::string_view text);

/// With a space for each control character, so that a name from a file cannot command a terminal.
GINGHAM_API std::string printable(std::string_view text);

}  // namespace gingham
