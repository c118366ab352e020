// Opens files that release 0.1.2 wrote. data/format-1/README.md describes them.

#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "testing/log_capture.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using gingham::testing::LogCapture;
using gingham::testing::relative_error;
using gingham::testing::ScopedVariable;
using gingham::testing::ScratchFolder;

const std::filesystem::path kReleased = GINGHAM_SOURCE_DIR "/tests/api/data/format-1/0.1.2";

class ReleasedModel : public TestWithParam<std::string> {};

TEST_P(ReleasedModel, GivesTheAnswerOfItsFramework) {
  const Model model = load(kReleased / (GetParam() + ".gingham"));
  const std::vector<NamedTensor> arrays = read_tensors(kReleased / (GetParam() + ".npz"));
  std::vector<Tensor> inputs(arrays.size() - 1);
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs.at(model.input_position(arrays[i].name)) = arrays[i].tensor;
  EXPECT_EQ(model.info().outputs.at(0).name, arrays.back().name);
  EXPECT_LT(relative_error(Session(model).run(inputs).at(0), arrays.back().tensor), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Files, ReleasedModel, Values("keras", "tile", "tuned"));

constexpr const char* kTunedSchedule =
    "[][serial 25, unroll 5][serial 3, unroll 4, vector 4] sweep[unroll 4]";

TEST(ReleasedTuning, SurvivesSavingAgain) {
  const ScratchFolder folder;
  Session(load(kReleased / "tuned.gingham")).save(folder.path() / "again");
  std::ifstream file(folder.path() / "again", std::ios::binary);
  EXPECT_THAT(std::string(std::istreambuf_iterator(file), {}), HasSubstr(kTunedSchedule));
}

TEST(ReleasedTuning, AppliesOnTheDeviceThatWasTuned) {
  const Session session(load(kReleased / "tuned.gingham"), {.device = "opencl", .target = "cpu-neon"});
  // A stored schedule's key includes the device's name and its number of compute units.
  if (session.device().info().name != "pthread-haswell-AMD EPYC" || std::thread::hardware_concurrency() != 2)
    GTEST_SKIP() << "the file was tuned on another kind of device";
  EXPECT_EQ(session.prepare({Tensor(DType::Float32, {4000, 24})}).kernels.at(0).schedule, kTunedSchedule);
}

TEST(ReleasedSettings, ChooseTheDeviceAndTheMemoryProvider) {
  const ScratchFolder home;
  const ScopedVariable config("XDG_CONFIG_HOME", home.path());
  create_directories(settings_file().parent_path());
  copy_file(kReleased / "settings.xml", settings_file());
  LogCapture log;
  const Device device;
  // Settings that were ignored would cause a warning, or a notice of the automatic choice.
  EXPECT_THAT(log.lines, Each(Not(ContainsRegex("settings.xml|saved device|no working GPU"))));
  EXPECT_THAT(device.info().driver, HasSubstr("Portable Computing Language"));
  EXPECT_EQ(device.memory().provider, "ledger");
}

}  // namespace
}  // namespace gingham
