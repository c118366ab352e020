// Caches that are damaged, full, too large or shared, and processes that die while they write.

#include <gmock/gmock.h>

#include <csignal>

#include "devices/discovery/settings.h"
#include "devices/kernel_cache.h"
#include "support/os/files.h"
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

TEST_F(CacheFaults, MissesForAnotherScopeAndForDamage) {
  cache.store(key, "code");
  EXPECT_EQ(cache.load(key), "code");
  EXPECT_EQ(KernelCache("other driver").load(key), std::nullopt);
  const auto file = list_folder(cache_folder() / "kernels").at(0);
  const std::string whole = read_line(file).value();
  for (const std::string& damaged :
       {whole.substr(0, whole.size() - 1), whole.substr(0, 5), whole + "x", std::string()}) {
    write_file(file, damaged);
    EXPECT_EQ(cache.load(key), std::nullopt);
  }
}

TEST_F(CacheFaults, OnlyMissesWhenItCannotWrite) {
  home.write("gingham", "a file where the folder should be");
  cache.store(key, "code");
  EXPECT_EQ(cache.load(key), std::nullopt);
}

TEST_F(CacheFaults, DropsWhatWasUsedLongestAgo) {
  cache.store(key, std::string(1000, 'a'));
  cache.store(hash_text("other"), std::string(1000, 'b'));
  for (const auto& file : list_folder(cache_folder() / "kernels"))
    last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  cache.load(key);
  cache.trim(1500);
  EXPECT_TRUE(cache.load(key));
  EXPECT_FALSE(cache.load(hash_text("other")));
}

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

TEST_F(CacheFaults, AFolderThatCannotBeMadeGivesWayToAPrivateTemporaryOne) {
  const gingham::testing::ScopedVariable temporary("TMPDIR", home.path());
  EXPECT_EQ(writable_or_temporary(home.path() / "new/folder"), home.path() / "new/folder");
  const fs::path spare = writable_or_temporary(home.write("file", "") / "folder");
  EXPECT_EQ(spare.parent_path(), home.path());
  EXPECT_EQ(fs::status(spare).permissions(), fs::perms::owner_all);
}

}  // namespace
}  // namespace gingham::devices
