#include "devices/pocl/cache.h"

#include <gingham/error.h>

#include <algorithm>
#include <random>

#include "support/log.h"
#include "support/os/files.h"
#include "support/text.h"

// A program is a folder XX/NAME. It has last_accessed, program.bc, and KERNEL/SIZES/KERNEL.so for each
// launch.

namespace gingham::devices::opencl {
namespace fs = std::filesystem;
namespace {

/// The size of the cache of checksums: enough for twice the programs that the cache holds.
constexpr int64_t kChecksumBytes = 512 << 10;

std::vector<CacheEntry> list_programs(const fs::path& cache) {
  std::vector<CacheEntry> programs;
  for (const fs::path& part : list_folder(cache)) {
    if (part.filename().native().size() != 2) continue;
    for (const fs::path& path : list_folder(part)) {
      std::error_code unfinished;
      const fs::file_time_type used = fs::last_write_time(path / "last_accessed", unfinished);
      programs.push_back({path, unfinished ? fs::last_write_time(path, unfinished) : used});
    }
  }
  return programs;
}

/// The files of a program that PoCL loads, sorted.
std::vector<fs::path> list_code(const fs::path& program) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(program, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path extension = entry->path().extension();
    if (extension == ".so" || extension == ".bc") files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

/// No bytes if it cannot be read.
SharedBytes content(const fs::path& file) {
  try {
    return map_file(file);
  } catch (const Error&) {
    return {};
  }
}

/// Adds up a program's files, and says whether they look sound. PoCL writes each elsewhere and then moves it
/// into place, so none is younger than its folder.
bool check_files(CacheEntry& program) {
  return std::ranges::all_of(list_code(program.path), [&](const fs::path& file) {
    std::error_code error;
    const uintmax_t size = fs::file_size(file, error);
    if (error) return true;
    program.bytes += static_cast<int64_t>(size);
    return size > 0 && fs::last_write_time(file, error) <= fs::last_write_time(file.parent_path(), error);
  });
}

/// The folder of a program that has just been built, by the name of its kernel; empty if there is none.
fs::path find_program(const fs::path& cache, std::string_view kernel) {
  constexpr size_t kMostTries = 64;
  std::vector<CacheEntry> programs = list_programs(cache);
  std::ranges::sort(programs, std::greater{}, &CacheEntry::used);
  programs.resize(std::min(programs.size(), kMostTries));
  for (const CacheEntry& program : programs) {
    if (as_text(content(program.path / "program.bc").bytes).find(kernel) != std::string_view::npos)
      return program.path.lexically_relative(cache);
  }
  return {};
}

}  // namespace

PoclCache::PoclCache(fs::path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code ignored;
  for (const fs::path& path : list_folder(folder_)) {
    if (path.filename().native().starts_with("tempfile_") && fs::last_write_time(path, ignored) < long_ago)
      fs::remove(path, ignored);
  }
}

void PoclCache::maintain() {
  // This keeps the programs few enough to look at.
  constexpr int64_t kLeastBytes = 256 << 10;
  const std::lock_guard lock(mutex_);
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_scan_) return;
  next_scan_ = now + std::chrono::minutes(1);
  std::vector<CacheEntry> sound;
  for (CacheEntry& program : list_programs(folder_)) {
    if (check_files(program)) {
      program.bytes = std::max(program.bytes, kLeastBytes);
      sound.push_back(std::move(program));
    } else {
      log_message(LogLevel::Info, "removing the damaged cache entry {}", program.path.string());
      fs::remove_all(program.path, ignored);
    }
  }
  keep_latest(std::move(sound), limit_);
}

PoclChecksum::PoclChecksum(PoclCache& cache, Hash program)
    : cache_(cache), checksums_("seals", kChecksumBytes, cache.folder() / "gingham"), program_(program) {
  const std::string stored = checksums_.load(program).value_or("");
  if (const std::vector<std::string_view> lines = split(stored, '\n'); lines.size() == 3) {
    kernel_name_ = lines[0];
    folder_ = lines[1];
    if (examine() == stored) return;
    log_message(LogLevel::Info, "ignoring the changed cache entry {}", (cache.folder() / *folder_).string());
  }
  // Threads that come here together agree, so that PoCL compiles once.
  static const Hash process{std::random_device()(), std::random_device()()};
  kernel_name_ = fmt::format("sequence_{:016x}", mix(process, hash_text(stored)).low);
  folder_.reset();
  complete_ = false;
  cache.maintain();
}

std::string PoclChecksum::examine() {
  Hash checksum;
  complete_ = folder_->empty();
  for (const fs::path& file : complete_ ? std::vector<fs::path>() : list_code(cache_.folder() / *folder_)) {
    checksum = mix(checksum, hash_bytes(content(file).bytes));
    complete_ |= file.extension() == ".so";
  }
  return fmt::format("{}\n{}\n{}", kernel_name_, folder_->string(), checksum.hex());
}

void PoclChecksum::update() {
  if (complete_) return;
  if (!folder_) folder_ = find_program(cache_.folder(), kernel_name_);
  checksums_.store(program_, examine());
}

}  // namespace gingham::devices::opencl
