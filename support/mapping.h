#pragma once

#include <set>
#include <span>

#include "support/descriptor.h"

// The files behind mapped bytes, and how bytes pass to another process.

namespace gingham {

/// Some of the files that map_file() has mapped. Once one is written to in place, its bytes are others, or
/// reading them ends the process.
class MappedFiles {
 public:
  /// Adds the file that `bytes` are from, if any. It must stay mapped.
  void add(std::span<const std::byte> bytes);
  /// Throws an Error if one was written to since it was mapped. It may have been removed, or replaced by
  /// renaming.
  void require_unchanged() const;

 private:
  std::set<const std::byte*> starts_;
};

/// A file in memory that holds a copy of `bytes`.
Descriptor memory_file(std::span<const std::byte> bytes);

/// A file that has `bytes` from its present position on: the one that map_file() has them from, if that is
/// still in its place, or else a copy.
Descriptor file_holding(std::span<const std::byte> bytes);

/// For the process that is given such a file. The bytes stay mapped until it ends.
std::span<const std::byte> map_standard_input(size_t size);

}  // namespace gingham
