#include "runtime/cache/program_cache.h"

#include <gingham/error.h>
#include <gmock/gmock.h>

#include "frontend/ops/matmul.h"
#include "frontend/ops/shape.h"
#include "on_device.h"
#include "support/os/files.h"
#include "testing/scratch.h"

namespace gingham::runtime {
namespace {

/// A loop over a product with weights. Its inputs and its step have new identities each time.
ir::Graph recurrence(unsigned seed, const Expr& steps = 7, const std::string& layer = "cell") {
  const Value x = ir::input("x", {DType::Float32, {steps, 3, 40}}),
              w = ir::constant(random_tensor({40, 40}, seed));
  const Values outputs = ir::loop(steps, {take(x, 0, 0)}, [&](const Expr& step, const Values& state) {
    return Values{add(matmul(state[0], transpose(w, {1, 0})), take(x, 0, step))};
  });
  ir::label(outputs, layer);
  return {{x}, outputs};
}

class ProgramCache : public ::testing::Test {
 protected:
  codegen::Program compile(const ir::Graph& graph, const codegen::Options& options = {}) const {
    return compile_cached(graph, target, options, {});
  }
  std::vector<std::filesystem::path> entries() const { return list_folder(cache_folder() / "kernels"); }

  const testing::ScratchFolder folder;
  const testing::ScopedVariable cache{"XDG_CACHE_HOME", folder.path()};
  ir::Target target{.family = ir::find_family("cpu-avx2"), .limits = {.bindings = 32}};
};

TEST_F(ProgramCache, GivesTheSameProgramForAnEqualGraph) {
  const codegen::Program made = compile(recurrence(1));
  ASSERT_EQ(entries().size(), 1);
  const codegen::Program read = compile(recurrence(1));
  EXPECT_EQ(entries().size(), 1);
  verify(read);
  // A new compilation would have a new step for its loop.
  const auto step = [](const codegen::Program& program) {
    for (const codegen::Program::Step& any : program.steps) {
      if (const auto* loop = std::get_if<codegen::Program::Loop>(&any.kind)) return loop->step.identity();
    }
    throw Error("there is no loop");
  };
  EXPECT_EQ(step(read), step(made));
  EXPECT_EQ(to_string(read), to_string(made));
  EXPECT_TRUE(std::ranges::equal(read.kernels, made.kernels, {}, &codegen::Program::Kernel::source,
                                 &codegen::Program::Kernel::source));
  EXPECT_TRUE(std::ranges::equal(read.memories, made.memories, {}, &codegen::Program::Memory::constant,
                                 &codegen::Program::Memory::constant));
}

TEST_F(ProgramCache, TellsApartWeightsSizesNamesOptionsAndTargets) {
  compile(recurrence(1));
  compile(recurrence(2));
  compile(recurrence(1, 8));
  compile(recurrence(1, 7, "other"));
  compile(recurrence(1), {.fuse = false});
  compile(recurrence(1), {.storage = {.wide_weights = {"cell"}}});
  target.family.l2_bytes *= 2;
  compile(recurrence(1));
  EXPECT_EQ(entries().size(), 7);
}

TEST_F(ProgramCache, LeavesOutSizesThatChange) {
  compile(recurrence(1, std::make_shared<ir::Symbols>()->add(7, 2)));
  EXPECT_THAT(entries(), ::testing::IsEmpty());
}

TEST_F(ProgramCache, ADamagedEntryOnlyCostsTime) {
  const std::string want = to_string(compile(recurrence(1)));
  resize_file(entries().at(0), file_size(entries()[0]) / 2);
  EXPECT_EQ(to_string(compile(recurrence(1))), want);
}

}  // namespace
}  // namespace gingham::runtime
