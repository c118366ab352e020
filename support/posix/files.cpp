#include "support/os/files.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "support/fail.h"
#include "support/os/system.h"
#include "support/posix/descriptor.h"

namespace gingham {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail_on(const fs::path& path, std::string_view action) {
  fail("{}: cannot {}: {}", path.string(), action, std::generic_category().message(errno));
}

using Pieces = std::span<const std::span<const std::byte>>;

bool write_all(int file, Pieces pieces) {
  for (std::span<const std::byte> bytes : pieces) {
    while (!bytes.empty()) {
      const ssize_t written = write(file, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes = bytes.subspan(written);
    }
  }
  return true;
}

bool give_name(int unnamed, const fs::path& path) {
  return linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", unnamed).c_str(), AT_FDCWD, path.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

void replace(const fs::path& path, Pieces pieces, bool durably) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) {  // A pipe or a device cannot be replaced.
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream < 0 || !write_all(stream, pieces)) fail_on(path, "write");
    return;
  }
  const fs::path target = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : path;
  const fs::path draft = target.parent_path() / fmt::format(".gingham-{:08x}.part", std::random_device{}());
  // A file with no name goes when the process does, however that ends. Not every file system has them.
  const int unnamed = access("/proc/self/fd", X_OK) != 0 ? -1
                                                         : open((target.parent_path() / ".").c_str(),
                                                                O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  const Descriptor file(unnamed >= 0 ? unnamed
                                     : open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file < 0) fail_on(path, "write");
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & ACCESSPERMS);
  const auto put_in_place = [&] {
    // A link cannot replace a file, so then the draft has its own name from one call to the next.
    if (unnamed >= 0 && give_name(file, target)) return true;
    return (unnamed < 0 || give_name(file, draft)) && rename(draft.c_str(), target.c_str()) == 0;
  };
  if (!write_all(file, pieces) || (durably && fsync(file) != 0) || !put_in_place()) {
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    fail_on(path, "write");
  }
}

fs::path user_folder(const char* variable, const char* below_home) {
  if (const auto value = environment(variable)) return fs::path(*value) / "gingham";
  const auto home = environment("HOME");
  const passwd* user = home ? nullptr : getpwuid(getuid());
  return fs::path(home.value_or(user ? user->pw_dir : "/")) / below_home / "gingham";
}

}  // namespace

std::optional<std::string> read_line(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  return std::getline(file, line) ? std::optional(line) : std::nullopt;
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool may_use(const fs::path& path) { return access(path.c_str(), R_OK | W_OK) == 0; }

void write_file(const fs::path& path, std::span<const std::byte> bytes) { replace(path, {&bytes, 1}, false); }
void write_file_durably(const fs::path& path, Pieces pieces) { replace(path, pieces, true); }

fs::path config_folder() { return user_folder("XDG_CONFIG_HOME", ".config"); }
fs::path cache_folder() { return user_folder("XDG_CACHE_HOME", ".cache"); }

fs::path writable_or_temporary(const fs::path& wanted) {
  constexpr uintmax_t kLeastRoom = 16 << 20;
  std::error_code ignored;
  fs::create_directories(wanted, ignored);
  if (may_use(wanted) && fs::space(wanted, ignored).available >= kLeastRoom) return wanted;
  const fs::path spare = fs::temp_directory_path(ignored) / fmt::format("gingham-{}", geteuid());
  mkdir(spare.c_str(), S_IRWXU);
  struct stat status{};
  const bool ours = lstat(spare.c_str(), &status) == 0 && status.st_uid == geteuid() &&
                    status.st_mode == (S_IFDIR | S_IRWXU);
  return ours ? spare : wanted;
}

}  // namespace gingham
