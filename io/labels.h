#pragma once

#include <span>
#include <string>
#include <vector>

namespace gingham::io {

/// The lines of a UTF-8 text file that are not blank, trimmed.
std::vector<std::string> decode_labels(std::span<const std::byte> bytes);

}  // namespace gingham::io
