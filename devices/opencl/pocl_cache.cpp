#include "devices/opencl/pocl_cache.h"

#include <algorithm>

#include "devices/kernel_cache.h"
#include "support/files.h"
#include "support/log.h"

// A program is a folder XX/NAME. It has last_accessed, program.bc, and KERNEL/SIZES/KERNEL.so for each
// launch.

namespace gingham::devices::opencl {
namespace fs = std::filesystem;
namespace {

/// Adds up a program's files, and says whether they are sound. PoCL writes each elsewhere and then moves it
/// into place, so none is younger than its folder.
bool survey(const fs::path& folder, CacheEntry& program) {
  std::error_code error;
  return std::ranges::all_of(list_folder(folder), [&](const fs::path& path) {
    if (path.filename() == "last_accessed") program.used = fs::last_write_time(path, error);
    if (path.extension() != ".so" && path.extension() != ".bc")
      return path.filename() == "last_accessed" || survey(path, program);
    const uintmax_t size = fs::file_size(path, error);
    if (error) return true;
    program.bytes += static_cast<int64_t>(size);
    return size > 0 && fs::last_write_time(path, error) <= fs::last_write_time(folder, error);
  });
}

}  // namespace

void tidy_pocl_cache(const fs::path& folder, int64_t bytes) {
  // This keeps the programs few enough to look at on each start.
  constexpr int64_t kLeastBytes = 256 << 10;
  const auto now = fs::file_time_type::clock::now();
  std::vector<CacheEntry> programs;
  std::error_code error;
  for (const fs::path& part : list_folder(folder)) {
    // Each process leaves one behind.
    if (part.filename().string().starts_with("tempfile_") &&
        fs::last_write_time(part, error) < now - std::chrono::hours(24))
      fs::remove(part, error);
    for (const fs::path& path :
         part.filename().native().size() == 2 ? list_folder(part) : std::vector<fs::path>()) {
      CacheEntry program{path, now};
      if (survey(path, program)) {
        program.bytes = std::max(program.bytes, kLeastBytes);
        programs.push_back(std::move(program));
      } else {
        log_message(LogLevel::Info, "removing the damaged cache entry {}", path.string());
        fs::remove_all(path, error);
      }
    }
  }
  keep_latest(std::move(programs), bytes);
}

}  // namespace gingham::devices::opencl
