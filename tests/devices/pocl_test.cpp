// PoCL's cache and its contexts.

#include "devices/pocl/setup.h"

#include <gmock/gmock.h>

#include <thread>

#include "devices/open.h"
#include "devices/pocl/cache.h"
#include "testing/scratch.h"

namespace gingham::devices::opencl {
namespace {

namespace fs = std::filesystem;

class PoclCacheTest : public ::testing::Test {
 protected:
  /// Does what PoCL does at a build and at the first launch, unless it has the files. Gives their folder.
  fs::path build_and_launch() {
    PoclChecksum seal(cache, hash_text("program"));
    const fs::path program = home.path() / "AA" / seal.kernel_name();
    if (!fs::exists(program)) home.write(program / "program.bc", "code of " + seal.kernel_name());
    seal.update();
    if (!seal.complete()) home.write(program / "kernel/1-1-1/kernel.so", "code");
    seal.update();
    EXPECT_TRUE(seal.complete());
    return program;
  }

  gingham::testing::ScratchFolder home;
  PoclCache cache{home.path(), 512 << 10};
};

TEST_F(PoclCacheTest, KeepsItsLatestSoundPrograms) {
  const auto program = [&](const std::string& name, int hours) {
    home.write(name + "/program.bc", "code");
    home.write(name + "/kernel/1-1-1/kernel.so", "code");
    const fs::path stamp = home.write(name + "/last_accessed", "");
    fs::last_write_time(stamp, fs::last_write_time(stamp) - std::chrono::hours(hours));
    return home.path() / name;
  };
  const fs::path oldest = program("AA/A", 3), empty = program("AA/B", 0), changed = program("AB/C", 0),
                 older = program("AB/D", 2), newest = program("AC/E", 1);
  home.write("AA/B/program.bc", "");
  fs::last_write_time(changed / "kernel/1-1-1/kernel.so",
                      fs::file_time_type::clock::now() + std::chrono::seconds(1));
  cache.maintain();
  for (const fs::path& gone : {oldest, empty, changed}) EXPECT_FALSE(fs::exists(gone)) << gone;
  for (const fs::path& kept : {older, newest})
    EXPECT_TRUE(fs::exists(kept / "kernel/1-1-1/kernel.so")) << kept;
}

TEST_F(PoclCacheTest, AProgramIsUsedAgainOnlyWhileItsFilesAreTheSame) {
  for (const char* file : {"program.bc", "kernel/1-1-1/kernel.so"}) {
    const fs::path program = build_and_launch();
    EXPECT_EQ(build_and_launch(), program);
    const fs::file_time_type time = fs::last_write_time(program / file);
    fs::last_write_time(home.write(program / file, std::string(fs::file_size(program / file), '\0')), time);
    EXPECT_NE(build_and_launch(), program) << file;
  }
}

TEST_F(PoclCacheTest, AFolderThatWasDeletedComesBack) {
  build_and_launch();
  fs::remove_all(home.path());
  EXPECT_FALSE(PoclChecksum(cache, hash_text("program")).complete());
  EXPECT_TRUE(fs::is_directory(home.path()));
}

TEST(PoclContexts, GiveWayWhileTheirProgramsKeepTheirOrder) {
  const Description description = find_device("opencl:0");
  if (description.driver != "Portable Computing Language") GTEST_SKIP() << "the first device is not PoCL";
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::erase_if(platforms, [&](const cl::Platform& platform) {
    return platform.getInfo<CL_PLATFORM_NAME>() != description.driver;
  });
  std::vector<cl::Device> all;
  platforms.at(0).getDevices(CL_DEVICE_TYPE_CPU, &all);
  take_serial_device(all);
  const cl::Context first = pocl_context(all.at(0));
  {
    const auto device = description.adapter->open(description);
    const auto buffer = device->allocate(2 * sizeof(int));
    const std::array source{
        KernelSource{"void gingham_group(global int* x, int add, local char* scratch, ulong group) { *x = *x "
                     "* 10 + add; }",
                     1, 1, 1, 0}};
    const auto step = [&](const Program& program, int add) {
      return Dispatch{&program, {{buffer.get(), 0, sizeof(int), true}}, {add}};
    };
    const auto older = device->compile(source), newer = device->compile(source);
    device->record(std::array{step(*older[0], 1)});
    count_pocl_source(size_t{1} << 30);
    EXPECT_NE(pocl_context(all[0])(), first());

    const std::array steps{step(*older[0], 1), step(*newer[0], 2), step(*older[0], 3), step(*newer[0], 4)};
    const auto commands = device->record(steps);
    std::array<int, 2> numbers{};
    device->write(*buffer, 0, std::as_bytes(std::span(numbers)));
    device->submit(*commands);
    device->copy(*buffer, 0, *buffer, sizeof(int), sizeof(int));
    EXPECT_EQ(device->time(steps).size(), 4);
    device->read(*buffer, 0, std::as_writable_bytes(std::span(numbers)));
    device->wait();
    EXPECT_THAT(numbers, ::testing::ElementsAre(12341234, 1234));
  }
  // PoCL's threads let go of a command a little after it has ended.
  for (int i = 0; i < 1000 && first.getInfo<CL_CONTEXT_REFERENCE_COUNT>() > 1; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_EQ(first.getInfo<CL_CONTEXT_REFERENCE_COUNT>(), 1);
}

/// Whether the device offers local memory of L2's size, and groups that fill it find their own values there.
bool groups_have_all_of_l2() {
  constexpr int kGroups = 64;
  const auto device = open_device("opencl:0");
  const int64_t bytes = device->target().limits.local_memory_bytes;
  const auto programs = device->compile(std::array{KernelSource{R"(
    void gingham_group(global int* sums, int count, local char* scratch, ulong group) {
      volatile local int* words = (local int*)scratch;
      for (int i = 0; i < count; ++i) words[i] = group;
      int sum = 0;
      for (int i = 0; i < count; ++i) sum += words[i];
      sums[group] = sum;
    })",
                                                                1, 1, 1, bytes}});
  std::array<int, kGroups> sums{}, want{};
  const auto count = static_cast<int>(bytes / 4);
  const auto buffer = device->allocate(sizeof sums);
  const auto commands = device->record(std::array{
      Dispatch{programs[0].get(), {{buffer.get(), 0, sizeof sums, true}}, {count}, {kGroups, 1, 1}}});
  device->submit(*commands);
  device->read(*buffer, 0, std::as_writable_bytes(std::span(sums)));
  device->wait();
  for (int group = 0; group < kGroups; ++group) want[group] = group * count;
  return bytes >= cpu_cache_bytes(2) && sums == want;
}

TEST(PoclLocalMemory, IsAsLargeAsL2WherePoclReportsL1) {
  if (find_device("opencl:0").driver != "Portable Computing Language")
    GTEST_SKIP() << "the first device is not PoCL";
  // PoCL reports the largest cache that a core has to itself. It looks only once, so this takes a new
  // process.
  const gingham::testing::ScopedVariable shared_l2(
      "HWLOC_SYNTHETIC", "package:1 l2:1(size=524288) l1d:2(size=32768) core:1 pu:1");
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(groups_have_all_of_l2() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gingham::devices::opencl
