#include "support/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "support/fail.h"
#include "support/files.h"

namespace gingham {
namespace fs = std::filesystem;
namespace {

constexpr int kForReading = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

struct Mapping {
  size_t size = 0;
  fs::path path;
  std::pair<dev_t, ino_t> identity;
  timespec written{};
};

/// The live ones, by their starts.
struct Mappings {
  std::mutex mutex;
  std::map<const std::byte*, Mapping> all;
};

Mappings& mappings() {
  static auto& live = *new Mappings;  // A static object may hold a mapping.
  return live;
}

std::string cause() { return std::generic_category().message(errno); }

/// The mapping that `bytes` lie in, and their offset.
std::optional<std::pair<Mapping, off_t>> find_mapping(std::span<const std::byte> bytes) {
  const std::lock_guard lock(mappings().mutex);
  const auto after = mappings().all.upper_bound(bytes.data());
  if (after == mappings().all.begin()) return std::nullopt;
  const auto& [start, mapping] = *std::prev(after);
  if (std::greater()(bytes.data() + bytes.size(), start + mapping.size)) return std::nullopt;
  return std::pair(mapping, bytes.data() - start);
}

}  // namespace

SharedBytes map_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), kForReading));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) fail("{}: cannot open: {}", path.string(), cause());
  if (!S_ISREG(status.st_mode)) fail("{}: not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  auto* start = static_cast<std::byte*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0));
  if (start == MAP_FAILED) fail("{}: cannot map: {}", path.string(), cause());
  const auto unmap = [size](std::byte* mapping) {
    const std::lock_guard lock(mappings().mutex);
    mappings().all.erase(mapping);
    munmap(mapping, size);
  };
  SharedBytes mapped{{start, size}, std::shared_ptr<std::byte>(start, unmap)};
  std::error_code ignored;
  const std::lock_guard lock(mappings().mutex);
  mappings().all[start] = {size, fs::absolute(path, ignored), {status.st_dev, status.st_ino}, status.st_mtim};
  return mapped;
}

void MappedFiles::add(std::span<const std::byte> bytes) {
  if (const auto found = find_mapping(bytes)) starts_.insert(bytes.data() - found->second);
}

void MappedFiles::require_unchanged() const {
  const std::lock_guard lock(mappings().mutex);
  for (const std::byte* start : starts_) {
    const Mapping& mapping = mappings().all.at(start);
    struct stat now{};
    if (stat(mapping.path.c_str(), &now) != 0 || std::pair(now.st_dev, now.st_ino) != mapping.identity)
      continue;
    if (now.st_size != mapping.size || now.st_mtim.tv_sec != mapping.written.tv_sec ||
        now.st_mtim.tv_nsec != mapping.written.tv_nsec) {
      fail(
          "{} was written to after it was loaded; load it again. A file in use may be replaced by renaming "
          "another over it",
          mapping.path.string());
    }
  }
}

void release_mapped_pages() {
  const std::lock_guard lock(mappings().mutex);
  for (const auto& [start, mapping] : mappings().all)
    madvise(const_cast<std::byte*>(start), mapping.size, MADV_DONTNEED);
}

Descriptor memory_file(std::span<const std::byte> bytes) {
  const Descriptor file(memfd_create("gingham", MFD_CLOEXEC));
  for (size_t at = 0; at < bytes.size();) {
    const ssize_t written = pwrite(file, &bytes[at], bytes.size() - at, static_cast<off_t>(at));
    if (written <= 0) fail("cannot pass data to another process: {}", cause());
    at += written;
  }
  return Descriptor(fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

Descriptor file_holding(std::span<const std::byte> bytes) {
  if (const auto found = find_mapping(bytes)) {
    const auto& [mapping, offset] = *found;
    const Descriptor file(open(mapping.path.c_str(), kForReading));
    struct stat status{};
    if (fstat(file, &status) == 0 && std::pair(status.st_dev, status.st_ino) == mapping.identity &&
        lseek(file, offset, SEEK_SET) == offset) {
      return Descriptor(fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
  }
  return memory_file(bytes);
}

std::span<const std::byte> map_standard_input(size_t size) {
  const off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR), lead = position % getpagesize();
  const void* start = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, position - lead);
  if (start == MAP_FAILED) fail("cannot map the standard input: {}", cause());
  return {static_cast<const std::byte*>(start) + lead, size};
}

}  // namespace gingham
