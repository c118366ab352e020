#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "support/os/files.h"
#include "support/text.h"
#include "testing/file_limit.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

namespace fs = std::filesystem;
using namespace ::testing;
using gingham::testing::FileLimit;

TEST(Outputs, StayWholeWhenTheDiskFillsOrTheProcessDies) {
  const gingham::testing::ScratchFolder folder;
  const fs::path path = folder.write("output", "old");
  const Tensor tensor = gingham::testing::random_tensor({30, 30, 3}, 1, DType::UInt8);
  const Model model = layers::Sequential(layers::Input({4}), layers::Dense({.units = 4}));
  const std::function<void()> writers[] = {
      [&] { write_tensor(path, tensor); }, [&] { write_tensors(path, {{"x", tensor}}); },
      [&] { write_picture(path, tensor); }, [&] { write_text(path, std::string(200, 'n')); },
      [&] { model.save(path); }};
  for (const auto& write : writers)
    EXPECT_THAT([&] { (FileLimit(100), write()); }, ThrowsMessage<Error>(HasSubstr("cannot write")));
  EXPECT_THAT(list_folder(folder.path()), ElementsAre(path));
  for (const auto& write : writers) EXPECT_EXIT((FileLimit(100, true), write()), KilledBySignal(SIGXFSZ), "");
  EXPECT_THAT(list_folder(folder.path()), ElementsAre(path));
  EXPECT_EQ(as_text(map_file(path).bytes), "old");
}

TEST(Outputs, KeepThePermissionsOfTheFileThatTheyReplace) {
  const gingham::testing::ScratchFolder folder;
  const fs::path path = folder.write("output", "old");
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, owner_only);
  write_text(path, "new");
  EXPECT_EQ(fs::status(path).permissions(), owner_only);
}

}  // namespace
}  // namespace gingham
