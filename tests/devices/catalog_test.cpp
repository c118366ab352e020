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

TEST(CatalogTest, KnowsAmdsChipsByName) {
  const auto family = [](const std::string& chip) {
    const std::string name = "AMD Radeon Graphics (RADV " + chip + ")";
    return Catalog().apply(card("vulkan:0", "AMD", name.c_str(), "radv", "")).target.family.name;
  };
  for (const char* chip :
       {"TAHITI", "PITCAIRN", "VERDE", "OLAND", "BONAIRE", "HAWAII", "TONGA", "KAVERI", "CARRIZO", "STONEY"})
    EXPECT_EQ(family(chip), "amd-gcn") << chip;
  for (const char* chip : {"STRIX1", "STRIX_HALO", "KRACKAN1"}) EXPECT_EQ(family(chip), "amd-rdna3") << chip;
}

TEST(CatalogTest, GivesEarlyKeplerCardsTheirRegisters) {
  const auto registers = [](const char* name, int reported = 0) {
    Description device = card("opencl:0", "NVIDIA", name, "", "");
    device.target.family.registers = reported;
    return Catalog().apply(device).target.family.registers;
  };
  EXPECT_EQ(registers("GeForce GTX 680"), 63);
  EXPECT_EQ(registers("Quadro K600"), 63);
  EXPECT_EQ(registers("An old card", 63), 63);
  EXPECT_EQ(registers("Quadro K6000"), 255);
  EXPECT_EQ(registers("GeForce GTX 1660"), 255);
}

TEST(CatalogTest, CountsComputeUnitsAsEachDriverDoes) {
  const auto units = [](std::string_view id, const char* vendor, const char* driver, int reported) {
    Description device = card(id, vendor, "", driver, "");
    device.target.family.compute_units = reported;
    return Catalog().apply(device).target.family.compute_units;
  };
  EXPECT_EQ(units("opencl:0", "Intel", "Intel(R) OpenCL Graphics", 512), 32);
  EXPECT_EQ(units("opencl:0", "Intel", "Intel(R) OpenCL Graphics", 6), 1);
  EXPECT_EQ(units("opencl:0", "Intel", "rusticl", 32), 32);
  EXPECT_EQ(units("opencl:0", "AMD", "AMD Accelerated Parallel Processing", 30), 30);
  EXPECT_EQ(units("opencl:0", "AMD", "rusticl", 60), 30);
  EXPECT_EQ(units("vulkan:0", "AMD", "radv", 60), 30);
}

TEST(CatalogTest, AllowsIntelsMatrixUnitsByFamily) {
  const auto has = [](const char* name) {
    return Catalog().apply(card("vulkan:0", "Intel", name, "", "")).target.features.matrix_units;
  };
  for (const char* name : {"Intel(R) Xe Graphics (TGL GT2)", "Intel(R) Arc(tm) Graphics (MTL)",
                           "Intel(R) Arc(tm) A770 Graphics (DG2)"})
    EXPECT_FALSE(has(name)) << name;
  for (const char* name : {"Intel(R) Arc(tm) B580 Graphics (BMG G21)", "Intel(R) Graphics (LNL)"})
    EXPECT_TRUE(has(name)) << name;
}

TEST(CatalogTest, AsksTurnipForNoSubgroups) {
  Description adreno = card("vulkan:0", "Qualcomm", "Adreno 740", "turnip Mesa driver", "Mesa 24.0");
  adreno.target.features.subgroups = true;
  EXPECT_FALSE(Catalog().apply(adreno).target.features.subgroups);
  EXPECT_TRUE(Catalog().apply(adreno, true).target.features.subgroups);
}

TEST(CatalogTest, ACpuWithNarrowVectorsHasTheRegistersOfItsArchitecture) {
  Description processor = card("opencl:0", "", "", "", "");
  processor.type = Type::Cpu;
  processor.target.family.vector_width = 4;
#ifdef __x86_64__
  EXPECT_EQ(Catalog().apply(processor).target.family.registers, 16);
#else
  EXPECT_EQ(Catalog().apply(processor).target.family.registers, 32);
#endif
}

TEST(CatalogTest, AGpusKernelsOnACpuGetOnlyTheDriversLocalMemory) {
  const ir::Target cpu = retarget(
      {.family = {.cpu = true, .unit = {.local_bytes = 48 << 10}}, .limits = {.local_memory_bytes = 1 << 20}},
      "cpu-avx2");
  EXPECT_EQ(cpu.limits.local_memory_bytes, 1 << 20);
  EXPECT_EQ(retarget(cpu, "amd-rdna2").limits.local_memory_bytes, 48 << 10);
}

}  // namespace
}  // namespace gingham::devices
