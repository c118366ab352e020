#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "../onnx/writer.h"
#include "support/os/mapping.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const auto kRefuses = ThrowsMessage<Error>(HasSubstr("was written to after it was loaded"));

/// Four products, each with side x side weights.
std::string products(int64_t side, unsigned seed) {
  Fields graph = input("x0");
  for (unsigned i = 0; i < 4; ++i) {
    const std::string number = std::to_string(i);
    graph += weights("w" + number, random_tensor({side, side}, seed + i)) +
             node("MatMul", "x" + number + " w" + number, "x" + std::to_string(i + 1));
  }
  return model_bytes(graph + outputs("x4"));
}

void overwrite(const fs::path& path, const std::string& bytes) {
  const fs::file_time_type before = fs::last_write_time(path);
  std::ofstream(path, std::ios::binary) << bytes;
  fs::last_write_time(path, before + std::chrono::seconds(1));  // The clock of files is coarse.
}

TEST(ChangedFile, IsAnErrorForStreamedWeightsUnlessItWasReplaced) {
  const std::string first = products(512, 1), second = products(512, 5);
  const Tensor x = random_tensor({1, 512}, 9);
  const SessionOptions streaming{.device = "vulkan", .memory_budget = 3 << 20};
  for (const std::string& later : {second, std::string("cut")}) {
    const OnnxFile file(first);
    const Session replaced(load(file.path()), streaming);
    const Tensor want = replaced.run({x})[0];
    fs::remove(file.path());
    file.folder.write("model/model.onnx", first);
    const Session overwritten(load(file.path()), streaming);
    overwritten.run({x});
    const fs::path moved = file.folder.path() / "moved";
    fs::rename(file.path(), moved);
    overwrite(moved, later);
    EXPECT_EQ(relative_error(replaced.run({x})[0], want), 0);
    EXPECT_THAT([&] { overwritten.run({x}); }, kRefuses);
    EXPECT_THAT([&] { overwritten.model().save(file.folder.path() / "saved"); }, kRefuses);
    EXPECT_THAT([&] { list_stages(overwritten.model(), {x}, "cpu-avx2"); }, kRefuses);
  }
}

TEST(ChangedFile, IsNoticedForKerasWeightsToo) {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "model.gingham";
  Model(layers::Sequential(layers::Input({1024}), layers::Dense({.units = 512}))).save(path);
  const Model model = load(path);
  overwrite(path, "cut");
  EXPECT_THAT([&] { list_stages(model, {model.sample_input(0)}, "cpu-avx2"); }, kRefuses);
}

TEST(ChangedFile, LeavesASmallModelAsItWas) {
  const OnnxFile file(products(8, 1));
  const Tensor x = random_tensor({1, 8}, 9);
  const Tensors want = file.evaluate({x});
  const Session session(load(file.path()), {.device = "vulkan"});
  overwrite(file.path(), "cut");
  EXPECT_LT(relative_error(session.run({x})[0], want[0]), 1e-5);
}

TEST(ChangedFile, IsAnErrorWhenItIsCutWhileItIsRead) {
  const ScratchFolder folder;
  const fs::path path = folder.write("large", std::string(2 << 20, 'x'));
  const auto cut_and_read = [&](std::span<const std::byte> bytes) {
    fs::resize_file(path, 10);
    return std::ranges::count(bytes, std::byte{'x'});
  };
  EXPECT_THAT([&] { read_mapped(path, cut_and_read); }, kRefuses);
  // In a new process, since a driver that an earlier test has loaded may handle the signal itself.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(raise(SIGBUS), "");
}

}  // namespace
}  // namespace gingham::testing
