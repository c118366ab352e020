#pragma once

#include <filesystem>
#include <memory>
#include <span>

namespace gingham {

/// Read-only bytes that stay valid while any copy of `owner` lives.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a whole file. Throws an Error that names the file and the cause.
SharedBytes map_file(const std::filesystem::path& path);

/// Replaces a file in one step: a reader, or a crash, sees the old content or the new.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);
inline void write_file(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

/// $XDG_CONFIG_HOME/gingham and $XDG_CACHE_HOME/gingham. They may not exist yet.
std::filesystem::path config_folder();
std::filesystem::path cache_folder();

}  // namespace gingham
