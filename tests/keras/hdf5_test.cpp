#include "frontend/keras/hdf5.h"

#include <gingham/error.h>
#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "cases.h"
#include "testing/scratch.h"

namespace gingham::testing {
namespace {

using frontend::keras::Hdf5File;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Hdf5 : public ::testing::Test {
 protected:
  static std::string refusal(const std::string& bytes) {
    return error_of([&] { Hdf5File({std::as_bytes(std::span(bytes))}).text("", "note"); });
  }

  const std::filesystem::path path_ = GINGHAM_SOURCE_DIR "/tests/api/data/unsafe.h5";
  const std::string whole_ = read_text(path_);
  /// The header of the first object in the heap of strings: 8 bytes for its number, and 8 for its size.
  const size_t heap_object_ = whole_.find("GCOL") + 16;
};

TEST_F(Hdf5, LeadsToNoOtherFileAndNoPlugIn) {
  const ScratchFolder folder;
  folder.write("other.h5", whole_);
  const Hdf5File file(map_file(folder.write("model.h5", whole_)));
  for (const char* name : {"plain", "gzip"})
    EXPECT_THAT(file.read(name).values<float>(), ElementsAre(0, 1, 2, 3));
  for (const auto& [name, why] : {std::pair{"soft", "missing"},
                                  {"outside", "missing"},
                                  {"stored outside", "another file"},
                                  {"virtual", "another file"},
                                  {"plug-in", "plug-ins are never loaded"},
                                  {"vast", "unpacks to more than"}}) {
    EXPECT_THAT(error_of([&] { file.read(name); }), HasSubstr(why)) << name;
  }
}

TEST_F(Hdf5, ACrashOfTheLibraryIsAnError) {
  std::string changed = whole_;
  changed[heap_object_ + 11] = '\xff';
  EXPECT_THAT(refusal(changed), HasSubstr("damaged"));
}

TEST_F(Hdf5, AHangOfTheLibraryIsAnError) {
  EXPECT_THAT(refusal(std::string(whole_).replace(heap_object_, 16, 16, '\0')), HasSubstr("damaged"));
}

TEST_F(Hdf5, IsReadAsItWasMappedAfterTheFileIsReplaced) {
  const ScratchFolder folder;
  const SharedBytes bytes = map_file(folder.write("model.h5", whole_));
  folder.write("model.h5", "something else");
  EXPECT_EQ(Hdf5File(bytes).text("", "note"), "text");
}

TEST_F(Hdf5, IsReadFromManyThreadsOfAProgramThatIgnoresItsChildren) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  std::vector<std::future<std::string>> whole, cut;
  for (int i = 0; i < 4; ++i) {
    whole.push_back(std::async(std::launch::async, refusal, whole_));
    cut.push_back(std::async(std::launch::async, refusal, whole_.substr(0, 5000)));
  }
  for (auto& result : whole) EXPECT_EQ(result.get(), "no error");
  for (auto& result : cut) EXPECT_THAT(result.get(), HasSubstr("cut short"));
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace gingham::testing
