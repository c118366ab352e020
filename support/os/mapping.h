#pragma once

#include <memory>
#include <set>
#include <span>

#include "support/os/descriptor.h"
#include "support/os/files.h"

// The files behind mapped bytes, and how bytes pass to another process.

namespace gingham {

struct Mapping;

/// Some of the files that map_file() has mapped. Once one is written to in place its bytes are others, and
/// those past a new end read as zeros. A small file is copied rather than mapped, so it never changes.
class MappedFiles {
 public:
  /// Adds the file that `bytes` are from, if any.
  void add(std::span<const std::byte> bytes);
  /// Throws an Error if one was written to since it was mapped. It may have been removed, or replaced by
  /// renaming.
  void require_unchanged() const;

  /// Calls `read`, and throws that Error in place of whatever comes of it if a file is written to before it
  /// ends.
  template <typename Read>
  auto while_unchanged(Read read) const {
    require_unchanged();
    if constexpr (std::is_void_v<decltype(read())>) {
      explaining_errors(read);
      require_unchanged();
    } else {
      auto result = explaining_errors(read);
      require_unchanged();
      return result;
    }
  }

 private:
  template <typename Read>
  auto explaining_errors(Read& read) const {
    try {
      return read();
    } catch (const std::exception&) {
      require_unchanged();
      throw;
    }
  }

  std::set<std::shared_ptr<const Mapping>> mappings_;
};

/// Calls `read` with the bytes of a file that is not written to meanwhile.
template <typename Read>
auto read_mapped(const std::filesystem::path& path, Read read) {
  const SharedBytes file = map_file(path);
  MappedFiles files;
  files.add(file.bytes);
  return files.while_unchanged([&] { return read(file.bytes); });
}

/// A file in memory that holds a copy of `bytes`.
Descriptor memory_file(std::span<const std::byte> bytes);

/// A file that has `bytes` from its present position on: the one that map_file() has them from, if that is
/// still in its place, or else a copy.
Descriptor file_holding(std::span<const std::byte> bytes);

/// For the process that is given such a file. The bytes stay mapped until it ends.
std::span<const std::byte> map_standard_input(size_t size);

}  // namespace gingham
