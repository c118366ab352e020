#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace gingham {

/// Read-only bytes that stay valid while any copy of `owner` lives.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a whole file. Throws an Error that names the file and the cause.
SharedBytes map_file(const std::filesystem::path& path);

/// Takes the pages of all mapped files out of this process's resident memory. They come back from the
/// system's cache when they are next read.
void release_mapped_pages();

/// The first line of a file that the system makes up, as in /sys. Absent if it cannot be read.
std::optional<std::string> read_line(const std::filesystem::path& path);

/// The entries of a folder, sorted; none if it cannot be read.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// Whether this process may read and write the file.
bool may_use(const std::filesystem::path& path);

/// Replaces a file in one step: a reader, or a crash, sees the old content or the new.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void write_file(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

/// The same from pieces laid end to end, and on the disk before the old content goes, so that a power cut too
/// leaves one or the other.
void write_file_durably(const std::filesystem::path& path,
                        std::span<const std::span<const std::byte>> pieces);

/// $XDG_CONFIG_HOME/gingham and $XDG_CACHE_HOME/gingham. They may not exist yet.
std::filesystem::path config_folder();
std::filesystem::path cache_folder();

/// `wanted` if it can be made and written to. Otherwise a folder of this user alone among the temporary
/// files, if there can be one.
std::filesystem::path writable_or_temporary(const std::filesystem::path& wanted);

}  // namespace gingham
