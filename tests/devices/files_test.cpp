#include <gingham/error.h>
#include <gmock/gmock.h>

#include "devices/kernel_cache.h"
#include "devices/settings.h"
#include "support/files.h"
#include "tables.h"
#include "testing/scratch.h"

namespace gingham::devices {
namespace {

using namespace ::testing;
using gingham::testing::ScopedVariable;
using gingham::testing::ScratchFolder;

Description card(std::string_view id, const char* vendor, const char* name, const char* driver,
                 const char* version) {
  Description device = row(id, Type::Discrete, 8);
  device.vendor = vendor;
  device.name = name;
  device.driver = driver;
  device.driver_version = version;
  device.target.family = unknown_family();
  device.target.features.matrix_units = true;
  return device;
}

TEST(CatalogTest, GivesACardItsTargetOrItsVendorsNearest) {
  const auto family = [](const char* vendor, const char* name) {
    return Catalog().apply(card("vulkan:0", vendor, name, "", "")).target.family.name;
  };
  EXPECT_EQ(family("NVIDIA", "NVIDIA H100 80GB HBM3"), "nvidia-hopper");
  EXPECT_EQ(family("NVIDIA", "A card of the future"), "nvidia-ampere");
  EXPECT_EQ(family("AMD", "AMD Radeon RX 580 Series (RADV POLARIS10)"), "amd-gcn");
  EXPECT_EQ(family("AMD", "gfx1100"), "amd-rdna3");
  EXPECT_EQ(family("AMD", "A card of the future"), "amd-rdna2");
  EXPECT_EQ(family("Qualcomm", "Adreno"), "generic-gpu");
}

TEST(CatalogTest, ComparesVersionsAsNumbers) {
  const auto tier = [](const char* version) {
    return Catalog().apply(card("vulkan:0", "AMD", "", "radv", version)).tier;
  };
  EXPECT_EQ(tier("Mesa 22.3.6"), Tier::Supported);
  EXPECT_EQ(tier("Mesa 22.10.0-devel (git-1)"), Tier::Supported);
  EXPECT_EQ(tier("Mesa 9.9"), Tier::Experimental);
}

TEST(CatalogTest, ExperimentalLiftsOverridesButNotLimits) {
  const Description amd = card("vulkan:0", "AMD", "", "AMD proprietary driver", "23.1");
  EXPECT_FALSE(Catalog().apply(amd).target.features.matrix_units);
  EXPECT_THAT(Catalog().apply(amd).overrides, ElementsAre(HasSubstr("cards that have none")));
  EXPECT_TRUE(Catalog().apply(amd, true).target.features.matrix_units);
  const Description clover = card("opencl:0", "AMD", "", "Clover", "22.3");
  EXPECT_EQ(Catalog().apply(clover).tier, Tier::Unusable);
  EXPECT_EQ(Catalog().apply(clover, true).tier, Tier::Experimental);
  EXPECT_EQ(Catalog()
                .apply(card("vulkan:0", "", "", "llvmpipe", "Mesa 22.3.6"), true)
                .target.limits.loop_iterations,
            65535);
}

TEST(CatalogTest, TheUsersRulesWinAndMistakesGetTheirLine) {
  const ScratchFolder home;
  const ScopedVariable variable("XDG_CONFIG_HOME", home.path());
  home.write("gingham/catalog.xml",
             R"(<catalog><rule driver="RADV" tier="unusable" reason="it hangs"/></catalog>)");
  EXPECT_EQ(Catalog::with_user_rules().apply(card("vulkan:0", "AMD", "", "radv", "24.0")).reason, "it hangs");
  for (const char* rule : {R"(<rule teir="supported"/>)", R"(<rule tier="good"/>)", R"(<rule target="tpu"/>)",
                           R"(<rule since="new"/>)", R"(<rule loop-iterations="many"/>)", "<driver/>"}) {
    home.write("gingham/catalog.xml", std::string("<catalog>\n") + rule + "\n</catalog>");
    EXPECT_THAT(Catalog::with_user_rules, ThrowsMessage<Error>(HasSubstr("catalog.xml:2: "))) << rule;
  }
}

TEST(CatalogTest, RetargetingKeepsLimitsAndSuitsTheLanguage) {
  const ir::Target target =
      retarget({.language = ir::Language::Glsl, .limits = {.loop_iterations = 7}}, "cpu-avx512");
  EXPECT_TRUE(target.family.cpu);
  EXPECT_EQ(target.family.vector_width, 4);
  EXPECT_EQ(target.limits.loop_iterations, 7);
}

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

class KernelCacheTest : public Test {
 protected:
  ScratchFolder home;
  ScopedVariable variable{"XDG_CACHE_HOME", home.path()};
  KernelCache cache{"driver 1"};
  Hash key = hash_text("kernel");
};

TEST_F(KernelCacheTest, MissesForAnotherScopeAndForDamage) {
  cache.store(key, "code");
  EXPECT_EQ(cache.load(key), "code");
  EXPECT_EQ(KernelCache("driver 2").load(key), std::nullopt);
  const auto file = list_folder(cache_folder() / "kernels").at(0);
  const std::string whole = read_line(file).value();
  for (const std::string& damaged :
       {whole.substr(0, whole.size() - 1), whole.substr(0, 5), whole + "x", std::string()}) {
    write_file(file, damaged);
    EXPECT_EQ(cache.load(key), std::nullopt);
  }
}

TEST_F(KernelCacheTest, OnlyMissesWhenItCannotWrite) {
  home.write("gingham", "a file where the folder should be");
  cache.store(key, "code");
  EXPECT_EQ(cache.load(key), std::nullopt);
}

TEST_F(KernelCacheTest, DropsWhatWasUsedLongestAgo) {
  cache.store(key, std::string(1000, 'a'));
  cache.store(hash_text("other"), std::string(1000, 'b'));
  for (const auto& file : list_folder(cache_folder() / "kernels"))
    last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  cache.load(key);
  cache.trim(1500);
  EXPECT_TRUE(cache.load(key));
  EXPECT_FALSE(cache.load(hash_text("other")));
}

}  // namespace
}  // namespace gingham::devices
