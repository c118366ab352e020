#include <fmt/core.h>
#include <gingham/error.h>
#include <gmock/gmock.h>

#include <numeric>

#include "devices/open.h"
#include "devices/vulkan/hazards.h"
#include "support/os/system.h"

namespace gingham::devices {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int kCount = 64;
constexpr size_t kBytes = kCount * sizeof(int32_t);

/// out = in * factor + the scalar, in groups of 16.
KernelSource affine(const Device& device, int factor) {
  constexpr auto kOpenCl = R"(
    int gingham_scale(int x) {{ return x * {}; }}
    kernel void gingham_kernel(global const int* in, ulong i, global int* out, ulong o, int add) {{
      out[o / 4 + get_global_id(0)] = gingham_scale(in[i / 4 + get_global_id(0)]) + add;
    }})";
  constexpr auto kGlsl = R"(#version 450
    layout(local_size_x = 16) in;
    layout(binding = 0) readonly buffer A {{ int a[]; }};
    layout(binding = 1) buffer B {{ int b[]; }};
    layout(push_constant) uniform P {{ int add; }};
    void main() {{ b[gl_GlobalInvocationID.x] = a[gl_GlobalInvocationID.x] * {} + add; }})";
  const bool glsl = device.target().language == ir::Language::Glsl;
  return {glsl ? fmt::format(kGlsl, factor) : fmt::format(kOpenCl, factor), 2, 1, 16};
}

/// From one slot of kCount integers to another.
Dispatch step(const Program* program, const Buffer* buffer, size_t from, size_t to, int add = 0) {
  return {program,
          {{buffer, from * kBytes, kBytes, false}, {buffer, to * kBytes, kBytes, true}},
          {add},
          {kCount / 16, 1, 1}};
}

std::span<std::byte> bytes_of(std::vector<int32_t>& values) {
  return std::as_writable_bytes(std::span(values));
}

class DeviceTest : public ::testing::TestWithParam<std::tuple<const char*, bool>> {
 protected:
  std::shared_ptr<Device> device =
      open_device(std::get<0>(GetParam()), {.validate = true, .as_discrete = std::get<1>(GetParam())});
};

TEST_P(DeviceTest, KeepsTheOrderOfWritesKernelsAndReads) {
  const auto programs =
      device->compile(std::vector{affine(*device, 2), affine(*device, 3), affine(*device, 2)});
  const auto buffer = device->allocate(3 * kBytes);
  const std::vector dispatches{step(programs[0].get(), buffer.get(), 0, 1, 1),
                               step(programs[1].get(), buffer.get(), 1, 2),
                               step(programs[2].get(), buffer.get(), 2, 0, -5)};
  const auto commands = device->record(dispatches);
  std::vector<int32_t> ones(kCount, 1), zeros(kCount), before(kCount), once(kCount), twice(kCount),
      anew(kCount);
  device->write(*buffer, 0, bytes_of(ones));
  device->read(*buffer, 0, bytes_of(before));
  device->submit(*commands);
  device->read(*buffer, 0, bytes_of(once));
  device->submit(*commands);
  device->read(*buffer, 0, bytes_of(twice));
  device->write(*buffer, 0, bytes_of(zeros));
  device->submit(*commands);
  device->read(*buffer, 0, bytes_of(anew));
  device->wait();
  EXPECT_THAT(before, Each(1));
  EXPECT_THAT(once, Each(13));
  EXPECT_THAT(twice, Each(157));
  EXPECT_THAT(anew, Each(1));

  EXPECT_THAT(device->time(dispatches), ElementsAre(Gt(0), Gt(0), Gt(0)));
  device->read(*buffer, 0, bytes_of(once));
  device->wait();
  EXPECT_THAT(once, Each(13));

  // From the cache, and beside a kernel that is not in it.
  const auto again = device->compile(std::vector{affine(*device, 5), affine(*device, 3)});
  device->time(
      std::vector{step(again[0].get(), buffer.get(), 0, 1), step(again[1].get(), buffer.get(), 1, 0)});
  device->read(*buffer, 0, bytes_of(once));
  device->wait();
  EXPECT_THAT(once, Each(13 * 15));
}

TEST_P(DeviceTest, KeepsTheOrderOfLightAndHeavyCommands) {
  const auto programs = device->compile(std::vector{affine(*device, 2)});
  const auto buffer = device->allocate(2 * kBytes);
  std::vector back{step(programs[0].get(), buffer.get(), 1, 0)};
  back[0].work = 100;
  const auto heavy = device->record(std::vector{step(programs[0].get(), buffer.get(), 0, 1, 1)});
  const auto light = device->record(back);
  std::vector<int32_t> zeros(kCount);
  std::vector results(3, zeros);
  device->write(*buffer, 0, bytes_of(zeros));
  for (std::vector<int32_t>& result : results) {
    device->submit(*heavy);
    device->submit(*light);
    device->read(*buffer, 0, bytes_of(result));
  }
  device->wait();
  EXPECT_THAT(results, ElementsAre(Each(2), Each(10), Each(42)));
  EXPECT_THAT(device->time(back), ElementsAre(Gt(0)));
}

TEST_P(DeviceTest, CopiesMoreThanTheStagingBlockHolds) {
  std::vector<int32_t> sent(5'000'011), received(sent.size());
  std::iota(sent.begin(), sent.end(), 0);
  const auto buffer = device->allocate(bytes_of(sent).size() + 3);
  device->fill(*buffer, 3, bytes_of(sent).size(),
               [&](std::span<std::byte> to) { std::memcpy(to.data(), sent.data(), to.size()); });
  device->read(*buffer, 3, bytes_of(received));
  device->wait();
  EXPECT_TRUE(sent == received);
}

TEST_P(DeviceTest, AccountsForMemoryAndReusesBlocks) {
  auto first = device->allocate(1000);
  const auto second = device->allocate(500);
  first.reset();
  EXPECT_THAT(device->memory_use(), ::testing::FieldsAre(500, 1500, 1500, ::testing::_, ::testing::_));
  device->reset_peak();
  first = device->allocate(900);
  EXPECT_THAT(device->memory_use(), ::testing::FieldsAre(1400, 1400, 1500, ::testing::_, ::testing::_));
  first.reset();
  device->release_cached();
  EXPECT_THAT(device->memory_use(), ::testing::FieldsAre(500, 1400, 500, ::testing::_, ::testing::_));
  EXPECT_THAT([&] { device->allocate(device->target().limits.allocation_bytes + 1); },
              ThrowsMessage<DeviceError>(HasSubstr("cannot allocate")));
  device.reset();  // A buffer may outlive its device.
}

TEST_P(DeviceTest, ReportsTheCompilersLog) {
  KernelSource broken = affine(*device, 2);
  broken.text.insert(broken.text.rfind('}'), "no_such_name = 1;");
  const auto buffer = device->allocate(2 * kBytes);
  const auto build = [&] {
    const auto programs = device->compile(std::vector{affine(*device, 2), broken});
    device->record(std::vector{step(programs[1].get(), buffer.get(), 0, 1)});
  };
  EXPECT_THAT(build, ThrowsMessage<DeviceError>(HasSubstr("no_such_name")));
}

INSTANTIATE_TEST_SUITE_P(BothApis, DeviceTest,
                         ::testing::Combine(::testing::Values("opencl:0", "vulkan:0"), ::testing::Bool()));

TEST(AllocationsTest, StayWithinTheDriversCount) {
  Description description = find_device("vulkan:0");
  description.target.limits.allocations = 3;
  const auto device = description.adapter->open(description);
  auto first = device->allocate(100);
  const auto second = device->allocate(100);
  EXPECT_THAT([&] { device->allocate(100); }, ThrowsMessage<DeviceError>(HasSubstr("no allocation left")));
  first.reset();
  EXPECT_EQ(device->allocate(5000)->size(), 5000);
}

TEST(VulkanTest, ValidationNoticesAMissingBarrier) {
  const auto device = open_device("vulkan:0", {.validate = true});
  const auto programs = device->compile(std::vector{affine(*device, 2)});
  const auto buffer = device->allocate(3 * kBytes);
  std::vector dispatches{step(programs[0].get(), buffer.get(), 0, 1),
                         step(programs[0].get(), buffer.get(), 1, 2)};
  dispatches[0].bindings[1].written = false;
  EXPECT_THAT([&] { device->record(dispatches); }, ThrowsMessage<DeviceError>(HasSubstr("READ_AFTER_WRITE")));
}

TEST(VulkanTest, PlacesBarriersOnlyAtHazards) {
  const auto move = [](size_t from, size_t to) { return step(nullptr, nullptr, from, to); };
  EXPECT_THAT(vulkan::place_barriers(
                  std::vector{move(0, 1), move(0, 2), move(1, 3), move(2, 4), move(0, 2), move(5, 2)}),
              ElementsAre(false, false, true, false, true, true));
}

TEST(OpenClTest, LeavesTheEnvironmentAsItWas) {
  const auto before = environment("POCL_AFFINITY");
  open_device("opencl:0");
  EXPECT_EQ(environment("POCL_AFFINITY"), before);
}

}  // namespace
}  // namespace gingham::devices
