#include <poll.h>
#include <pty.h>
#include <sys/wait.h>

#include "command.h"
#include "testing/file_limit.h"

namespace gingham {
namespace {

/// `gingham setup` on a pseudo-terminal.
class Dialogue {
 public:
  Dialogue() : child_(forkpty(&terminal_, nullptr, nullptr, nullptr)) {
    if (child_ == 0) _exit(execl(GINGHAM_COMMAND, GINGHAM_COMMAND, "setup", nullptr));
  }

  /// What is printed until `text` is, or until the end.
  std::string until(std::string_view text) const {
    std::string seen;
    pollfd input{terminal_, POLLIN, 0};
    for (char c = 0; !seen.ends_with(text) && poll(&input, 1, 60'000) == 1 && read(terminal_, &c, 1) == 1;)
      seen += c;
    return seen;
  }

  void type(std::string_view line) const {
    ASSERT_EQ(write(terminal_, line.data(), line.size()), line.size());
  }

  int status() const {
    int status = -1;
    waitpid(child_, &status, 0);
    close(terminal_);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  int terminal_ = -1;
  pid_t child_;
};

/// With a cache of verdicts of its own, but PoCL's usual cache.
class DevicesTest : public CommandTest {
 protected:
  static Json listed(Words options = {}) {
    options.insert(options.begin(), {"devices", "--json"});
    return Json::parse(gingham(options).out);
  }

  static std::string selected(const Words& options = {}) {
    std::string ids;
    for (const Json& device : listed(options))
      ids += device["selected"] ? device["id"].get<std::string>() : "";
    return ids;
  }

  ScopedVariable pocl{"POCL_CACHE_DIR", cache_folder().parent_path() / "pocl/kcache"};
  ScopedVariable mesa{"MESA_SHADER_CACHE_DIR", cache_folder().parent_path()};
  ScopedVariable verdicts{"XDG_CACHE_HOME", scratch.path()};
};

TEST_F(DevicesTest, ListsEveryFieldAndTestsEachDeviceOnce) {
  EXPECT_THAT(gingham({"devices"}).err, HasSubstr("testing opencl:0"));
  const ProcessResult again = gingham({"devices", "--json"});
  EXPECT_THAT(again.err, Not(HasSubstr("testing")));
  int chosen = 0;
  const Json devices = Json::parse(again.out);
  for (const Json& device : devices) {
    for (const char* key : {"id", "api", "name", "vendor", "type", "driver", "tier", "reason"})
      EXPECT_NE(device.at(key), "") << key;
    for (const char* key : {"memory_bytes", "max_allocation_bytes", "free_bytes"})
      EXPECT_GT(device.at(key), 0) << key;
    chosen += device["selected"].get<bool>();
  }
  EXPECT_GE(devices.size(), 2);
  EXPECT_EQ(chosen, 1);
}

TEST_F(DevicesTest, AnOptionBeatsTheEnvironmentWhichBeatsTheSettings) {
  gingham({"setup", "--device", "vulkan:0"});
  EXPECT_EQ(selected(), "vulkan:0");
  {
    const ScopedVariable variable("GINGHAM_DEVICE", "opencl:0");
    EXPECT_EQ(selected(), "opencl:0");
    EXPECT_EQ(selected({"--device", "vulkan:0"}), "vulkan:0");
  }
  {
    const ScopedVariable variable("GINGHAM_DEVICE", "opencl:9");
    EXPECT_THAT(gingham({"run", kModel, "-i", kPicture}, 1).err,
                HasSubstr("no device 'opencl:9', named by GINGHAM_DEVICE"));
  }
  const ScopedVariable no_vulkan("VK_ICD_FILENAMES", path("absent.json"));
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture}).err,
              AllOf(HasSubstr("is gone"), HasSubstr("on opencl:")));
}

TEST_F(DevicesTest, DamagedSettingsGetTheirLineAndSetupMendsThem) {
  const ScopedVariable no_vulkan("VK_ICD_FILENAMES", path("absent.json"));
  scratch.write("gingham/settings.xml", "<settings>\n<device identity=oops/>\n</settings>\n");
  EXPECT_THAT(gingham({"devices"}).err, HasSubstr("settings.xml:2: "));
  EXPECT_THAT(gingham({"setup", "--auto"}).out, HasSubstr("GFLOP/s"));
  EXPECT_THAT(gingham({"devices"}).err, Not(HasSubstr("settings.xml")));
}

TEST_F(DevicesTest, SetupHoldsADialogueInATerminal) {
  const Dialogue dialogue;
  EXPECT_THAT(dialogue.until("to quit: "), AllOf(HasSubstr("opencl:0"), HasSubstr("vulkan:0")));
  dialogue.type("the fast one\n");
  EXPECT_THAT(dialogue.until("to quit: "), HasSubstr("Type a device's id"));
  dialogue.type("vulkan:0\n");
  EXPECT_THAT(dialogue.until("settings.xml"),
              ContainsRegex("vulkan:0 .* passed the self-test at [0-9.]+ GFLOP/s"));
  EXPECT_EQ(dialogue.status(), 0);
  EXPECT_EQ(selected(), "vulkan:0");

  const Dialogue abandoned;
  abandoned.until("to quit: ");
  abandoned.type("\4");
  EXPECT_THAT(abandoned.until("saved"), HasSubstr("nothing was saved"));
  EXPECT_EQ(abandoned.status(), 1);
  EXPECT_EQ(selected(), "vulkan:0");
}

TEST_F(DevicesTest, RunsOnTheCpuBesideRadvsNullGpu) {
  const ScopedVariable null_gpu("RADV_FORCE_FAMILY", "navi21");
  const Json devices = listed();
  const auto radv = std::find_if(devices.begin(), devices.end(),
                                 [](const Json& device) { return device["vendor"] == "AMD"; });
  if (radv == devices.end()) GTEST_SKIP() << "RADV is not installed";
  EXPECT_EQ(radv->at("tier"), "unusable");
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture, "--labels", kLabels}).out, HasSubstr("Sneaker"));
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture, "--device", radv->at("id")}, 1).err,
              HasSubstr("is unusable"));
}

TEST_F(DevicesTest, ADriverThatCrashesOnLoadingLeavesTheOtherApi) {
  const ScopedVariable vendors("OCL_ICD_VENDORS",
                               scratch.write("vendors/broken.icd", GINGHAM_BROKEN_DRIVER "\n").parent_path());
  const ScopedVariable fault("BROKEN_DRIVER", "crash-on-load");
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture}).err, HasSubstr("on vulkan:"));
  EXPECT_THAT(gingham({"devices"}).err,
              HasSubstr("opencl is left out: when its devices were listed, the driver crashed"));
}

TEST_F(DevicesTest, ADeviceThatComputesGarbageHangsOrCrashesIsUnusableUntilSetupTestsAgain) {
  {
    const ScopedVariable preload("LD_PRELOAD", GINGHAM_BROKEN_DRIVER);
    EXPECT_THAT(gingham({"setup", "--device", "opencl:0"}, 1).err, HasSubstr("came out wrong"));
    {
      const ScopedVariable fault("BROKEN_DRIVER", "hang"), patience("GINGHAM_PROBE_SECONDS", "1.5");
      EXPECT_THAT(gingham({"setup", "--device", "opencl:0"}, 1).err, HasSubstr("no answer in 1.5 s"));
    }
    const ScopedVariable fault("BROKEN_DRIVER", "crash");
    EXPECT_THAT(gingham({"setup", "--auto"}).err, ContainsRegex("skipping opencl:0 .* the driver crashed"));
  }
  // The library goes by the command's verdict.
  EXPECT_THAT([] { Device({.device = "opencl:0"}); },
              ThrowsMessage<DeviceError>(HasSubstr("the driver crashed")));
  gingham({"setup", "--device", "opencl:0"});
  EXPECT_EQ(Device().info().id, "opencl:0");
}

TEST_F(DevicesTest, AFirstRunUnderALimitOnFilesSpoilsNoLaterRun) {
  const ScopedVariable cold("POCL_CACHE_DIR", path("pocl"));
  const Words run{"run", kModel, "-i", kPicture, "--labels", kLabels, "--device", "opencl:0"};
  for (const bool fatal : {true, false}) {
    const gingham::testing::FileLimit limit(4096, fatal);
    EXPECT_THAT(gingham(run, 1).err, HasSubstr("the self-test failed"));
  }
  EXPECT_THAT(gingham(run).out, HasSubstr("Sneaker"));
}

TEST_F(DevicesTest, AnOverrideIsSaidOnceAndExperimentalLiftsIt) {
  scratch.write("gingham/catalog.xml",
                R"(<catalog><rule disable="fp64" reason="a made-up fault"/></catalog>)");
  write_tensor(path("x.npy"), Tensor({1}, std::vector{1 + 0x1p-40}));
  const std::string model = GINGHAM_SOURCE_DIR "/tests/api/data/square.onnx";
  Words words{"run", model, "--device", "vulkan:0", "-i", path("x.npy"), "-o", path("y.npy")};
  const std::string messages = gingham(words).err;
  EXPECT_THAT(split(messages, '\n'),
              Contains(HasSubstr("fp64 is off on vulkan:0: a made-up fault")).Times(1));
  EXPECT_THAT(read_tensor(path("y.npy")).values<double>(), ElementsAre(1 + 0x1p-39));
  words.emplace_back("--experimental");
  EXPECT_THAT(gingham(words).err, Not(ContainsRegex("fp64|float32")));
  EXPECT_THAT(read_tensor(path("y.npy")).values<double>(), ElementsAre(1 + 0x1p-39));
}

TEST_F(CommandTest, AnUnwritableCacheCostsOnlyTime) {
  const ScopedVariable cache("XDG_CACHE_HOME", scratch.write("a file", "")),
      temporary("TMPDIR", scratch.path());
  EXPECT_THAT(gingham({"setup", "--device", "opencl"}).out, HasSubstr("passed the self-test"));
}

TEST_F(DevicesTest, WithNoDriverSaysWhatToInstall) {
  const ScopedVariable no_opencl("OCL_ICD_VENDORS", scratch.path()),
      no_vulkan("VK_ICD_FILENAMES", path("absent.json"));
  EXPECT_EQ(listed(), Json::array());
  EXPECT_THAT(gingham({"run", kModel, "-i", kPicture}, 1).err,
              AllOf(HasSubstr("no device can be used"), HasSubstr("pocl-opencl-icd")));
  EXPECT_THAT(gingham({"inspect", kModel}).out, HasSubstr("Conv2D"));
}

}  // namespace
}  // namespace gingham
