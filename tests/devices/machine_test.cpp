#include <gingham/error.h>
#include <gmock/gmock.h>

#include "devices/discovery/advice.h"
#include "devices/memory_provider.h"
#include "tables.h"
#include "testing/log_capture.h"
#include "testing/scratch.h"

namespace gingham::devices {
namespace {

using namespace ::testing;

class MachineTest : public Test {
 protected:
  void plug_in(const char* vendor, const std::string& kernel_driver) {
    root.write(slot / "class", "0x030000\n");
    root.write(slot / "vendor", vendor);
    root.write(slot / "drm/renderD128/dev", "226:128\n");
    std::filesystem::remove(root.path() / slot / "driver");
    if (!kernel_driver.empty())
      std::filesystem::create_symlink("../drivers/" + kernel_driver, root.path() / slot / "driver");
  }

  std::vector<std::string> advice() const { return advise(listed, machine); }

  const std::string address = "0000:03:00.0";
  const std::filesystem::path slot = "sys/bus/pci/devices/" + address;
  gingham::testing::ScratchFolder root;
  gingham::testing::ScopedVariable no_rusticl{"RUSTICL_ENABLE", ""};
  Machine machine{.root = root.path(), .nvml_library = GINGHAM_FAKE_NVML};
  std::vector<Candidate> listed{row("opencl:0", Type::Cpu, 16)};
};

TEST_F(MachineTest, WithoutAGpuAdvisesOnlyIfNothingIsListed) {
  EXPECT_THAT(advice(), IsEmpty());
  listed.clear();
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("pocl-opencl-icd")));
}

TEST_F(MachineTest, LeadsToAnAmdCardStepByStep) {
  plug_in("0x1002\n", "");
  EXPECT_THAT(advice(),
              ElementsAre(AllOf(HasSubstr("AMD GPU at 0000:03:00.0"), HasSubstr("firmware-amd-graphics"))));
  plug_in("0x1002\n", "amdgpu");
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("/dev/dri/renderD128 is missing")));
  root.write("dev/dri/renderD128", "");
  root.write("dev/kfd", "");
  machine.may_use = [](const std::filesystem::path&) { return false; };
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("no permission on /dev/dri/renderD128"),
                                    HasSubstr("no permission on /dev/kfd")));
  machine.may_use = may_use;
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("install mesa-vulkan-drivers")));
  listed.push_back(row("vulkan:0", Type::Discrete, 8, address));
  EXPECT_THAT(advice(), IsEmpty());
  root.write("etc/OpenCL/vendors/rusticl.icd", "");
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("RUSTICL_ENABLE=radeonsi")));
}

TEST_F(MachineTest, LeadsToAnNvidiaCard) {
  plug_in("0x10de\n", "nouveau");
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("install nvidia-driver")));
  plug_in("0x10de\n", "nvidia");
  root.write("dev/nvidiactl", "");
  EXPECT_THAT(advice(), ElementsAre(HasSubstr("nvidia-opencl-icd")));
}

TEST_F(MachineTest, ReadsFreeMemoryFromTheBestProviderAtHand) {
  Description card = row("opencl:0", Type::Discrete, 1, address);
  EXPECT_THAT(MemoryProvider(card, "", machine).capacity(24), FieldsAre((1 << 30) - 24, 1 << 30));
  card.vendor = "NVIDIA";
  EXPECT_THAT(MemoryProvider(card, "", machine).capacity(24), FieldsAre(300, 1000));
  root.write(slot / "mem_info_vram_total", "8000000000\n");
  root.write(slot / "mem_info_vram_used", "1000000000\n");
  EXPECT_THAT(MemoryProvider(card, "", machine).capacity(24), FieldsAre(7'000'000'000, 8'000'000'000));
  EXPECT_EQ(MemoryProvider(card, "nvml", machine).name(), "nvml");
}

TEST_F(MachineTest, WhatIsSetAsideForAnIntegratedGpuIsNotAllItsMemory) {
  root.write(slot / "mem_info_vram_total", "536870912\n");
  root.write(slot / "mem_info_vram_used", "500000000\n");
  EXPECT_EQ(MemoryProvider(row("opencl:0", Type::Integrated, 8, address), "", machine).name(), "ledger");
}

TEST_F(MachineTest, AProviderThatDoesNotFitFallsBackWithAWarning) {
  gingham::testing::LogCapture log;
  EXPECT_EQ(MemoryProvider(listed[0], "amdgpu-sysfs", machine).name(), "ledger");
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("amdgpu-sysfs does not fit opencl:0")));
  EXPECT_THROW(MemoryProvider(listed[0], "guess", machine), Error);
}

}  // namespace
}  // namespace gingham::devices
