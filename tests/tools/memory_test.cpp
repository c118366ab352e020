#include "command.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using gingham::testing::relative_error;

TEST_F(CommandTest, ATrainedModelKeepsItsAnswerAtEachPrecision) {
  const Tensor want = read_tensor(GINGHAM_SOURCE_DIR "/examples/fashion/sneaker-scores.npy");
  const auto run = [&](const std::string& precision) {
    return gingham({"run", kModel, "-i", kPicture, "-o", path("out.npy"), "--device", "opencl", "--precision",
                    precision});
  };
  for (const char* precision : {"fp16", "bf16"}) {
    run(precision);
    EXPECT_THAT(relative_error(read_tensor(path("out.npy")), want), AllOf(Gt(1e-7), Lt(2e-2)));
  }
  EXPECT_THAT(run("auto").err, HasSubstr("precision: fp32 on opencl"));
  gingham({"run", kModel, "--precision", "fp8"}, 2);
}

TEST_F(CommandTest, KeepsToAMemoryBudgetOrNamesTheLeast) {
  const std::string refusal =
      gingham({"bench", kModel, "--device", "opencl", "--memory-budget", "100"}, 1).err;
  ASSERT_THAT(refusal, HasSubstr("the least memory budget that would do is"));
  const std::string least(trim(std::string_view(refusal).substr(refusal.rfind(' '))));
  const Words options{kModel, "--device", "opencl", "--memory-budget", least, "--json"};
  const auto report = [&](Words words) {
    words.insert(words.end(), options.begin(), options.end());
    return Json::parse(gingham(words).out);
  };
  const Json predicted = report({"inspect"})["peak_device_bytes"];
  EXPECT_LE(predicted, parse_size(least));
  EXPECT_EQ(report({"bench", "--runs", "1"})["peak_device_bytes"], predicted);
  for (const char* size : {"0", "-1M", "12 parsecs", "M", "1e99", "nan"})
    EXPECT_THAT(gingham({"run", kModel, std::string("--memory-budget=") + size}, 2).err,
                HasSubstr("is not a size"));
  EXPECT_EQ(parse_size("1.5 GiB"), 3 << 29);
}

}  // namespace
}  // namespace gingham
