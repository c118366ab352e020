// Caches that are damaged, full, too large or shared, and processes that die while they write.

#include <gmock/gmock.h>

#include <csignal>

#include "devices/kernel_cache.h"
#include "devices/opencl/pocl_cache.h"
#include "devices/settings.h"
#include "support/files.h"
#include "testing/file_limit.h"
#include "testing/scratch.h"

namespace gingham::devices {
namespace {

namespace fs = std::filesystem;
using gingham::testing::FileLimit;

class CacheFaults : public ::testing::Test {
 protected:
  gingham::testing::ScratchFolder home;
  gingham::testing::ScopedVariable variable{"XDG_CACHE_HOME", home.path()};
  KernelCache cache{"driver"};
  Hash key = hash_text("kernel");
};

TEST_F(CacheFaults, AProcessThatDiesWhileWritingLeavesTheOldEntryAndSettings) {
  const fs::path path = home.path() / "settings.xml";
  cache.store(key, "old");
  write_settings(path, {"old"});
  EXPECT_EXIT((FileLimit(40, true), cache.store(key, std::string(100, 'n'))),
              ::testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EXIT((FileLimit(40, true), write_settings(path, {"new"})), ::testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EQ(cache.load(key), "old");
  EXPECT_EQ(read_settings(path), Settings{"old"});
}

TEST_F(CacheFaults, AFullDiskLeavesTheOldEntryAndNoLitter) {
  cache.store(key, "old");
  FileLimit(40), cache.store(key, std::string(100, 'n'));
  EXPECT_EQ(cache.load(key), "old");
  EXPECT_EQ(list_folder(cache_folder() / "kernels").size(), 1);
}

TEST_F(CacheFaults, LargeEntriesStayNearTheLimit) {
  constexpr int64_t kLimit = 1 << 20;
  const KernelCache small("driver", kLimit);
  for (uint64_t i = 0; i < 40; ++i) {
    small.store({i}, std::string(kLimit / 8, 'a'));
    uintmax_t bytes = 0;
    for (const fs::path& path : list_folder(cache_folder() / "kernels")) bytes += fs::file_size(path);
    ASSERT_LE(bytes, kLimit);
  }
  EXPECT_TRUE(small.load({39}));
}

TEST_F(CacheFaults, PoclKeepsItsLatestSoundPrograms) {
  const auto program = [&](const std::string& name, int hours) {
    home.write(name + "/program.bc", "code");
    home.write(name + "/kernel/1-1-1/kernel.so", "code");
    const fs::path stamp = home.write(name + "/last_accessed", "");
    fs::last_write_time(stamp, fs::last_write_time(stamp) - std::chrono::hours(hours));
    return home.path() / name;
  };
  const fs::path oldest = program("AA/A", 3), empty = program("AA/B", 0), changed = program("AB/C", 0),
                 older = program("AB/D", 2), newest = program("AC/E", 1);
  home.write("AA/B/program.bc", "");
  fs::last_write_time(changed / "kernel/1-1-1/kernel.so",
                      fs::file_time_type::clock::now() + std::chrono::seconds(1));
  opencl::tidy_pocl_cache(home.path(), 512 << 10);
  for (const fs::path& gone : {oldest, empty, changed}) EXPECT_FALSE(fs::exists(gone)) << gone;
  for (const fs::path& kept : {older, newest})
    EXPECT_TRUE(fs::exists(kept / "kernel/1-1-1/kernel.so")) << kept;
}

}  // namespace
}  // namespace gingham::devices
