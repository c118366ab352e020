#include "command.h"

namespace gingham {
namespace {

using TileCommand = CommandTest;

TEST_F(TileCommand, RunsAFunctionAndReplacesALayer) {
  const std::string doubling = scratch.write("doubling.tile", "function (X[N, M]) -> (Y) { Y = 2 * X; }");
  const std::string model = scratch.write("model.json", R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 2]}},
      {"class_name": "Lambda", "config": {"name": "twice"}}]}})");
  write_tensor(path("x.npy"), Tensor({1, 2}, std::vector<float>{1, 2}));

  gingham({"run", doubling, "-i", path("x.npy"), "-o", path("y.npy")});
  EXPECT_THAT(gingham({"run", model, "-i", path("y.npy")}, 1).err, HasSubstr("'twice' (Lambda)"));
  gingham({"run", "--custom", "twice=" + doubling, model, "-i", path("y.npy"), "-o", path("z.npy")});
  EXPECT_THAT(read_tensor(path("z.npy")).values<float>(), ElementsAre(4, 8));
  EXPECT_THAT(gingham({"inspect", model, "--custom", doubling}, 2).err, HasSubstr("NAME=FILE.tile"));
}

TEST_F(TileCommand, GivesThePlaceOfASyntaxError) {
  const std::string broken = scratch.write("broken.tile", "function (X) -> (Y) {\n  Y = X +;\n}");
  EXPECT_THAT(gingham({"inspect", broken}, 1).err, HasSubstr("broken.tile: line 2, column 10: expected"));
}

}  // namespace
}  // namespace gingham
