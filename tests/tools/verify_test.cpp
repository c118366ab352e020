#include "command.h"

namespace gingham {
namespace {

using VerifyCommand = CommandTest;

TEST_F(VerifyCommand, PassesTheBundledModelOnBothApis) {
  for (const char* device : {"opencl", "vulkan"}) {
    const Json checks =
        Json::parse(gingham({"verify", kModel, "-i", kPicture, "--device", device, "--json"}).out)["checks"];
    const Json plan = Json::parse(gingham({"inspect", kModel, "--device", device, "--json"}).out);
    EXPECT_EQ(checks.back()["last_kernel"], plan["kernels"].size() - 1);
    for (const Json& check : checks) {
      EXPECT_GT(check["samples"], 0);
      EXPECT_LT(check["error"], 1e-4);
    }
  }
  gingham({"verify", kModel, "--samples", "0"}, 2);
  gingham({"verify", kModel, "--tolerance", "nan"}, 2);
}

TEST_F(VerifyCommand, NamesTheLayerThatTheDriverMiscompiles) {
  const std::string model = scratch.write("model.json", R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 40, 24]}},
      {"class_name": "MaxPooling1D", "config": {"name": "before", "pool_size": 2}},
      {"class_name": "LayerNormalization", "config": {"name": "norm", "center": false, "scale": false}},
      {"class_name": "AveragePooling1D", "config": {"name": "after", "pool_size": 2}}]}})");
  const Words words{"verify", model, "--device", "opencl:0"};
  EXPECT_THAT(gingham(words).out, HasSubstr("Every kernel that ran on opencl:0 agrees"));

  // PoCL now takes cube roots for square roots, which only the norm has.
  const ScopedVariable caches("XDG_CACHE_HOME", path("caches")),
      fault("POCL_EXTRA_BUILD_FLAGS", "-D_cl_sqrt=_cl_cbrt");
  const ProcessResult result = gingham(words, 1);
  EXPECT_THAT(result.err, HasSubstr("the first to diverge on opencl:0 is kernel 1, of layer 'norm'"));
  EXPECT_THAT(result.out, AllOf(ContainsRegex("ok +before"), ContainsRegex("DIVERGES +norm"),
                                ContainsRegex("ok +after")));
}

}  // namespace
}  // namespace gingham
