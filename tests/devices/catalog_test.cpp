#include <gingham/error.h>
#include <gmock/gmock.h>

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

TEST(CatalogTest, AGpuMakersProcessorIsStillACpu) {
  Description processor = card("opencl:0", "NVIDIA", "Carmel", "", "");
  processor.type = Type::Cpu;
  EXPECT_TRUE(Catalog().apply(processor).target.family.cpu);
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

}  // namespace
}  // namespace gingham::devices
