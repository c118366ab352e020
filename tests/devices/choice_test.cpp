#include <gingham/error.h>
#include <gmock/gmock.h>

#include <map>

#include "devices/discovery/inventory.h"
#include "devices/discovery/ranking.h"
#include "tables.h"
#include "testing/log_capture.h"

namespace gingham::devices {
namespace {

using namespace ::testing;
using enum Type;
using enum Tier;

std::string order(const std::vector<Candidate>& devices) {
  std::string ids;
  for (const size_t position : rank(devices)) ids += (ids.empty() ? "" : " ") + devices[position].id();
  return ids;
}

TEST(RankTest, PutsADiscreteCardBeforeAnIntegratedOneWithMoreMemory) {
  EXPECT_EQ(order({row("opencl:0", Cpu, 128), row("vulkan:0", Integrated, 64, "a"),
                   row("vulkan:1", Discrete, 4, "b")}),
            "vulkan:1 vulkan:0 opencl:0");
}

TEST(RankTest, GoesByMemoryAndThenByIndexButNotBySpeed) {
  EXPECT_EQ(
      order({row("vulkan:0", Discrete, 8, "a", Supported, 1), row("vulkan:1", Discrete, 8, "b", Supported, 9),
             row("vulkan:2", Discrete, 12, "c", Supported, 1)}),
      "vulkan:2 vulkan:0 vulkan:1");
}

TEST(RankTest, PutsExperimentalGpusBetweenSupportedOnesAndCpus) {
  const Candidate cpu = row("opencl:0", Cpu, 64),
                  experimental = row("vulkan:0", Discrete, 24, "a", Experimental);
  EXPECT_EQ(order({cpu, experimental}), "vulkan:0 opencl:0");
  EXPECT_EQ(order({cpu, experimental, row("vulkan:1", Integrated, 2, "b"),
                   row("vulkan:2", Discrete, 80, "c", Unusable)}),
            "vulkan:1 vulkan:0 opencl:0 vulkan:2");
}

TEST(RankTest, TakesTheFasterDriverOfOneCardWhateverMemoryEachReports) {
  const std::vector devices{row("opencl:0", Discrete, 8, "a", Supported, 900),
                            row("vulkan:0", Discrete, 7, "b", Supported, 5000),
                            row("vulkan:1", Discrete, 6, "a", Supported, 1000)};
  EXPECT_THAT(find_cards(devices), ElementsAre(0, 1, 0));
  EXPECT_EQ(order(devices), "vulkan:1 opencl:0 vulkan:0");
}

TEST(RankTest, TakesNvidiasOpenClUnlessVulkanIsClearlyFaster) {
  Candidate opencl = row("opencl:0", Discrete, 8, "a", Supported, 1000);
  opencl.target.features.ptx = true;
  EXPECT_EQ(order({opencl, row("vulkan:0", Discrete, 8, "a", Supported, 1100)}), "opencl:0 vulkan:0");
  EXPECT_EQ(order({opencl, row("vulkan:0", Discrete, 8, "a", Supported, 1500)}), "vulkan:0 opencl:0");
}

TEST(RankTest, BelievesTheDriverThatCallsACardIntegrated) {
  EXPECT_EQ(order({row("opencl:0", Discrete, 32, "a"), row("vulkan:0", Integrated, 32, "a"),
                   row("vulkan:1", Discrete, 4, "b")}),
            "vulkan:1 opencl:0 vulkan:0");
}

TEST(RankTest, TakesTheFastestCpuDevice) {
  EXPECT_EQ(
      order({row("opencl:0", Cpu, 64, "", Supported, 10), row("vulkan:0", Cpu, 2, "", Experimental, 20)}),
      "vulkan:0 opencl:0");
}

TEST(RankTest, MatchesCardsByUuidOnlyWithoutAddressesAndNeverByName) {
  std::vector devices{row("opencl:0", Discrete, 8), row("opencl:1", Discrete, 8),
                      row("vulkan:0", Discrete, 8, "a"), row("vulkan:1", Discrete, 8, "b")};
  EXPECT_THAT(find_cards(devices), ElementsAre(0, 1, 2, 3));
  devices[1].uuid = devices[2].uuid = "1f";
  devices[0].uuid = devices[3].uuid = "00";
  EXPECT_THAT(find_cards(devices), ElementsAre(0, 1, 1, 3));
}

/// A machine with a CPU, a small card under Vulkan, and a large one under both APIs.
class InventoryTest : public Test {
 protected:
  Inventory take() {
    const auto discover = [this](Api api) {
      Discovery found;
      for (const Candidate& device : devices) {
        if (device.api == api) found.devices.push_back(device);
      }
      return found;
    };
    const auto test = [this](const Candidate& device) {
      tested.push_back(device.id());
      return TestResult{speeds[device.id()], "it crashed"};
    };
    return {Catalog(), false, {discover, test}};
  }

  std::vector<Candidate> devices{row("opencl:0", Cpu, 64), row("opencl:1", Discrete, 16, "large"),
                                 row("vulkan:0", Discrete, 4, "small"),
                                 row("vulkan:1", Discrete, 16, "large")};
  std::map<std::string, double> speeds{{"opencl:0", 1}, {"opencl:1", 50}, {"vulkan:0", 90}, {"vulkan:1", 60}};
  std::vector<std::string> tested;
  gingham::testing::LogCapture log;
};

TEST_F(InventoryTest, TestsOnlyTheBestCard) {
  EXPECT_EQ(take().usual({}).id(), "vulkan:1");
  EXPECT_THAT(tested, ElementsAre("opencl:1", "vulkan:1"));
  EXPECT_THAT(log.lines, IsEmpty());
}

TEST_F(InventoryTest, FallsBackCardByCardToTheCpu) {
  speeds["opencl:1"] = speeds["vulkan:1"] = 0;
  EXPECT_EQ(take().usual({}).id(), "vulkan:0");
  speeds["vulkan:0"] = 0;
  EXPECT_EQ(take().usual({}).id(), "opencl:0");
  EXPECT_THAT(log.lines, Contains(HasSubstr("no working GPU")));
  speeds.clear();
  EXPECT_THAT([&] { take().usual({}); },
              ThrowsMessage<DeviceError>(HasSubstr("vulkan:1 (A Card): the self-test failed: it crashed")));
}

TEST_F(InventoryTest, GivesANamedDeviceOrAnError) {
  EXPECT_EQ(take().named("opencl", "a test").id(), "opencl:1");
  EXPECT_EQ(take().named(" Vulkan:0", "a test").tier, Experimental);
  EXPECT_THAT([&] { take().named("vulkan:2", "a test"); },
              ThrowsMessage<DeviceError>(HasSubstr("no device 'vulkan:2', named by a test")));
  speeds["vulkan:0"] = 0;
  EXPECT_THAT([&] { take().named("vulkan:0", "a test"); },
              ThrowsMessage<DeviceError>(HasSubstr("is unusable")));
}

TEST_F(InventoryTest, FindsTheSavedDeviceInAnyOrderAndDoesWithoutIt) {
  const Settings saved{devices[2].identity(), "the small card"};
  EXPECT_EQ(take().usual(saved).id(), "vulkan:0");
  std::swap(devices[2].pci, devices[3].pci);
  EXPECT_EQ(take().usual(saved).id(), "vulkan:1");
  devices.pop_back();
  EXPECT_EQ(take().usual(saved).pci, "large");
  EXPECT_THAT(log.lines, ElementsAre(HasSubstr("the small card, is gone")));
}

TEST_F(InventoryTest, ASlowGpuGetsSubmissionsThatItCanFinishInTime) {
  const auto work = [&](double gflops) {
    speeds["opencl:1"] = gflops;
    return take().named("opencl:1", "a test").target.limits.submission_work;
  };
  EXPECT_THAT(work(5), AllOf(Gt(0.01 * 5e9), Le(0.1 * 5e9)));
  EXPECT_EQ(work(1e6), Catalog().apply(devices[1]).target.limits.submission_work);
  EXPECT_EQ(take().named("opencl:0", "a test").target.limits.submission_work, 0);
}

}  // namespace
}  // namespace gingham::devices
