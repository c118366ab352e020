#include "support/os/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <map>
#include <mutex>

#include "support/fail.h"
#include "support/posix/descriptor.h"

namespace gingham {
namespace fs = std::filesystem;

struct Mapping {
  /// Whether the file has other content than when it was mapped.
  bool is_changed() const;

  size_t size;
  fs::path path;
  struct stat status;
  /// Its bytes were read rather than mapped, so they never change.
  bool copied;
  /// Finds the file under whatever name it has now. It is negative for a copy, or if many files are mapped
  /// already.
  Descriptor file;
  /// Some of its pages could not be read, and zeros have taken their place.
  std::atomic<bool> lost = false;
};

namespace {

constexpr int kForReading = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
constexpr size_t kLargestCopied = 1 << 20, kMostDescriptors = 64;

/// The live ones, by their starts.
struct Mappings {
  /// Whoever holds it reads no mapped bytes.
  std::mutex mutex;
  std::map<const std::byte*, std::shared_ptr<Mapping>> all;
  struct sigaction earlier_handler{};
};

Mappings& mappings() {
  static auto& live = *new Mappings;  // A static object may hold a mapping.
  return live;
}

std::string cause() { return std::generic_category().message(errno); }

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool was_written(const struct stat& before, const struct stat& now) {
  return now.st_size != before.st_size || now.st_mtim.tv_sec != before.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != before.st_mtim.tv_nsec;
}

/// The mapping that `bytes` lie in, if any, and their offset.
std::pair<std::shared_ptr<Mapping>, off_t> find_mapping(std::span<const std::byte> bytes) {
  const std::lock_guard lock(mappings().mutex);
  const auto after = mappings().all.upper_bound(bytes.data());
  if (after == mappings().all.begin()) return {};
  const auto& [start, mapping] = *std::prev(after);
  if (std::greater()(bytes.data() + bytes.size(), start + mapping->size)) return {};
  return {mapping, bytes.data() - start};
}

/// Reading past the end of a file that was cut raises SIGBUS. If the mapping is ours, the reader goes on with
/// zeros, and require_unchanged() refuses its result.
void on_bus_error(int number, siginfo_t* fault, void* context) {
  auto* address = static_cast<std::byte*>(fault->si_addr);
  if (fault->si_code == BUS_ADRERR) {
    if (const auto [mapping, offset] = find_mapping({address, 1}); mapping) {
      mapping->lost = true;
      const off_t page = offset - offset % getpagesize();
      if (mmap(address - offset + page, mapping->size - page, PROT_READ,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    }
  }
  const struct sigaction& earlier = mappings().earlier_handler;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    sigaction(number, &earlier, nullptr);
    raise(number);
  } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, fault, context);
  } else {
    earlier.sa_handler(number);
  }
}

void catch_bus_errors() {
  struct sigaction handler{};
  handler.sa_sigaction = on_bus_error;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &handler, &mappings().earlier_handler);
}

/// Aligned for any element, as a mapping is.
SharedBytes copy_file(const fs::path& path, int file, const struct stat& status) {
  constexpr std::align_val_t kAlignment{64};
  const auto size = static_cast<size_t>(status.st_size);
  const std::shared_ptr<void> memory(operator new(size, kAlignment),
                                     [](void* start) { operator delete(start, kAlignment); });
  auto* start = static_cast<std::byte*>(memory.get());
  size_t done = 0;
  for (ssize_t count = 1; done < size && count != 0; done += std::max<ssize_t>(count, 0)) {
    count = read(file, start + done, size - done);
    if (count < 0 && errno != EINTR) fail("{}: cannot read: {}", path.string(), cause());
  }
  if (struct stat now{}; fstat(file, &now) == 0 && was_written(status, now))
    fail("{}: the file was written to while it was read", path.string());
  return {{start, done}, memory};
}

SharedBytes map_whole(const fs::path& path, int file, size_t size) {
  static std::once_flag once;
  std::call_once(once, catch_bus_errors);
  auto* start = static_cast<std::byte*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0));
  if (start == MAP_FAILED) fail("{}: cannot map: {}", path.string(), cause());
  return {{start, size},
          std::shared_ptr<std::byte>(start, [size](std::byte* first) { munmap(first, size); })};
}

}  // namespace

bool Mapping::is_changed() const {
  struct stat now{};
  const bool found = (file >= 0 ? fstat(file, &now) : stat(path.c_str(), &now)) == 0;
  return lost || (found && is_same_file(now, status) && was_written(status, now));
}

SharedBytes map_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), kForReading));
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) fail("{}: cannot open: {}", path.string(), cause());
  if (!S_ISREG(status.st_mode)) fail("{}: not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  const bool copied = size <= kLargestCopied;
  const SharedBytes held = copied ? copy_file(path, file, status) : map_whole(path, file, size);
  const std::byte* start = held.bytes.data();
  const auto release = [held](const std::byte* first) {
    const std::lock_guard lock(mappings().mutex);
    mappings().all.erase(first);
  };
  SharedBytes mapped{held.bytes, std::shared_ptr<const std::byte>(start, release)};
  std::error_code ignored;
  const std::lock_guard lock(mappings().mutex);
  const bool kept_open = !copied && mappings().all.size() < kMostDescriptors;
  mappings().all[start].reset(
      new Mapping{size, fs::absolute(path, ignored), status, copied,
                  Descriptor(kept_open ? fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1)});
  return mapped;
}

void MappedFiles::add(std::span<const std::byte> bytes) {
  if (const auto [mapping, offset] = find_mapping(bytes); mapping && !mapping->copied)
    mappings_.insert(mapping);
}

void MappedFiles::require_unchanged() const {
  for (const auto& mapping : mappings_) {
    if (!mapping->is_changed()) continue;
    fail(
        "{} was written to after it was loaded; load it again. A file in use may be replaced by renaming "
        "another over it",
        mapping->path.string());
  }
}

void release_mapped_pages() {
  const std::lock_guard lock(mappings().mutex);
  for (const auto& [start, mapping] : mappings().all) {
    if (!mapping->copied) madvise(const_cast<std::byte*>(start), mapping->size, MADV_DONTNEED);
  }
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
  if (const auto [mapping, offset] = find_mapping(bytes); mapping) {
    const Descriptor file(open(mapping->path.c_str(), kForReading));
    struct stat status{};
    if (fstat(file, &status) == 0 && is_same_file(status, mapping->status) &&
        !was_written(mapping->status, status) && lseek(file, offset, SEEK_SET) == offset) {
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
