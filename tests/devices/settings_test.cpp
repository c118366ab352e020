#include "devices/discovery/settings.h"

#include <gingham/error.h>
#include <gmock/gmock.h>

#include "testing/scratch.h"

namespace gingham::devices {
namespace {

using namespace ::testing;
using gingham::testing::ScratchFolder;

TEST(SettingsTest, SurviveARoundTrip) {
  const ScratchFolder home;
  const auto path = home.path() / "new folder" / "settings.xml";
  EXPECT_EQ(read_settings(path), Settings{});
  const Settings settings{"vulkan/radv/0000:03:00.0", "A <\"card\"> & more", true, "ledger"};
  write_settings(path, settings);
  EXPECT_EQ(read_settings(path), settings);
}

TEST(SettingsTest, TheFirstFormatOpens) {
  EXPECT_EQ(read_settings(GINGHAM_SOURCE_DIR "/tests/api/data/format-1/settings.xml"),
            (Settings{"vulkan/radv/0000:03:00.0", "AMD Radeon RX 7600 & more", true, "ledger"}));
}

TEST(SettingsTest, Version1OpensAlsoAsWindowsSavesIt) {
  const ScratchFolder home;
  const auto path =
      home.write("settings.xml",
                 "\xef\xbb\xbf<?xml version=\"1.0\"?>\r\n<settings version=\"1\">\r\n"
                 "<device identity=\"opencl/x/cpu\" name=\"X\"/>\r\n<experimental enabled=\"True\"/>\r\n"
                 "<memory provider=\"nvml\"/>\r\n</settings>\r\n");
  EXPECT_EQ(read_settings(path), (Settings{"opencl/x/cpu", "X", true, "nvml"}));
}

TEST(SettingsTest, DamageIsReportedWithItsLine) {
  const ScratchFolder home;
  for (const auto& [text, message] :
       {std::pair{"<settings>\n\n<device identity=\"a/>", ":3: not well-formed"},
        {"", ":1: not well-formed"},
        {"<settings>\n<device/></settings>", ":2: <device> has no identity"},
        {"<settings version=\"2\"/>", "needs a newer Gingham"}}) {
    const auto path = home.write("settings.xml", text);
    EXPECT_THAT([&] { read_settings(path); }, ThrowsMessage<Error>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace gingham::devices
