#pragma once

#include <memory>
#include <set>
#include <span>

#include "support/os/files.h"

// Detects changes to mapped files, which would otherwise corrupt a model's weights silently.

namespace gingham {

struct Mapping;

/// A set of files that map_file() has mapped. Writing to such a file in place changes the mapped bytes, and
/// bytes past a truncated end read as zeros. A small file is copied rather than mapped, so it never changes.
class MappedFiles {
 public:
  /// Adds the file that `bytes` are from, if any.
  void add(std::span<const std::byte> bytes);
  /// Throws an Error if one was written to since it was mapped. It may have been removed, or replaced by
  /// renaming.
  void require_unchanged() const;

  /// Calls `read`. If a file changes before it returns, that Error replaces its result or its exception.
  template <typename Read>
  auto while_unchanged(Read read) const {
    require_unchanged();
    try {
      if constexpr (std::is_void_v<decltype(read())>) {
        read();
        require_unchanged();
      } else {
        auto result = read();
        require_unchanged();
        return result;
      }
    } catch (const std::exception&) {
      require_unchanged();
      throw;
    }
  }

 private:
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

/// In a child process, maps the input that run_process() gave it. The bytes stay mapped until the process
/// ends.
std::span<const std::byte> map_standard_input(size_t size);

}  // namespace gingham
