#include "command.h"

namespace gingham {
namespace {

using CompileCommand = CommandTest;

TEST_F(CompileCommand, WritesAFileThatGivesTheSameAnswerOnAnotherDevice) {
  gingham({"compile", kModel, "--device", "opencl", "-o", path("model.GINGHAM")});
  EXPECT_THAT(
      gingham({"run", path("model.GINGHAM"), "-i", kPicture, "--labels", kLabels, "--device", "vulkan"}).out,
      HasSubstr("neaker"));
  const std::string cut = scratch.write("cut.gingham", content(path("model.GINGHAM")).substr(0, 5000));
  EXPECT_THAT(gingham({"inspect", cut}, 1).err,
              HasSubstr("cut.gingham: the file is cut short: it has 5000 of"));
  EXPECT_THAT(gingham({"compile", kModel, "-o", path("model.keras")}, 2).err,
              HasSubstr("must end in .gingham"));
  EXPECT_THAT(gingham({"compile", kModel, "--tune", "100", "-o", path("absent/model.gingham")}, 1).err,
              AllOf(HasSubstr("there is no folder"), Not(HasSubstr("tuning"))));
  for (const char* seconds : {"0", "nan"}) gingham({"compile", kModel, "--tune", seconds}, 2);
}

TEST_F(CompileCommand, CtrlCEndsTuningAndKeepsItsWinners) {
  const ScopedVariable cache("XDG_CACHE_HOME", path("cache"));
  const std::string product =
      scratch.write("product.tile",
                    "function (A[200, 64], B[64, 96]) -> (C) { C[m, n : 200, 96] = +(A[m, k] * B[k, n]); }");
  // The signal comes when the first trial has been reported.
  const ProcessResult result = run_process({"sh", "-c", R"(
      (until grep -qs tried "$3"; do kill -0 $$ || exit; sleep 0.05; done; kill -INT $$) >/dev/null 2>&1 &
      exec "$0" compile "$1" --device opencl --tune 100 -o "$2" 2>"$3")",
                                            GINGHAM_COMMAND, product, path("product.gingham"), path("log")},
                                           120);
  EXPECT_EQ(result.status, 0) << result.signal << content(path("log"));
  EXPECT_THAT(result.out, StartsWith("interrupted: tried"));
  EXPECT_THAT(content(path("product.gingham")), HasSubstr("vector"));
}

}  // namespace
}  // namespace gingham
