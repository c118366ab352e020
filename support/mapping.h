#pragma once

#include <span>

#include "support/descriptor.h"

// How bytes pass to another process.

namespace gingham {

/// A file in memory that holds a copy of `bytes`.
Descriptor memory_file(std::span<const std::byte> bytes);

/// A file that has `bytes` from its present position on: the one that map_file() has them from, if that is
/// still in its place, or else a copy.
Descriptor file_holding(std::span<const std::byte> bytes);

/// For the process that is given such a file. The bytes stay mapped until it ends.
std::span<const std::byte> map_standard_input(size_t size);

}  // namespace gingham
