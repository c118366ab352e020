// Lambda layers and the layers of older releases: what is refused, and why. The cases in data/ hold the
// answers.

#include <fmt/core.h>
#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "cases.h"
#include "frontend/keras/json.h"
#include "frontend/keras/lambda.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
namespace keras = frontend::keras;

/// `lambda x: x / 255.0 - 0.5`, as Python 3.5 and 3.13 compile it.
constexpr std::string_view kScaling[] = {
    "YwEAAAAAAAAAAQAAAAIAAABDAAAAcwwAAAB8AABkAQAbZAIAGFMpA05nAAAAAADgb0BnAAAAAAAA4D+"
    "pACkB2gF4cgAAAAByAAAAANoIPHN0cmluZz7aCDxsYW1iZGE+AQAAAHMAAAAA",
    "YwEAAAAAAAAAAAAAAAIAAAADAAAA8xIAAACVAFUAUwEtCwAAUwItCgAAJAApA05nAAAAAADgb0BnAAAAAAAA4D+"
    "pACkB2gF4cwEAAAAg2gg8c3RyaW5nPtoIPGxhbWJkYT5yBAAAAAEAAABzDAAAAIAAiCGIZYkpkGOKL/MAAAAA",
};

class KerasLayer : public ::testing::Test {
 protected:
  /// A Sequential of one layer, for rows of three numbers.
  std::filesystem::path file_of(std::string_view name, std::string_view settings,
                                std::string_view version = "2.15.0") const {
    return scratch_.write("model.json",
                          fmt::format(R"({{"class_name": "Sequential", "keras_version": "{}", "config":
        [{{"class_name": "{}", "config": {{"name": "it", "batch_input_shape": [null, 3], {}}}}}]}})",
                                      version, name, settings));
  }

  std::filesystem::path lambda(std::string_view code) const {
    return file_of("Lambda",
                   fmt::format(R"("function": ["{}", null, null], "function_type": "lambda")", code));
  }

  static void expect_answer(const Model& model, const std::vector<float>& given,
                            const std::vector<float>& wanted) {
    EXPECT_LE(relative_error(evaluate(model, {Tensor({1, 3}, given)})[0], Tensor({1, 3}, wanted)), 1e-6);
  }

  static std::string refusal(const std::filesystem::path& file) {
    return error_of([&] { load(file); });
  }

  ScratchFolder scratch_;
};

TEST_F(KerasLayer, LambdaIsReadAsAFormula) {
  for (const std::string_view code : kScaling)
    expect_answer(load(lambda(code)), {0, 51, 255}, {-0.5, -0.3, 0.5});
}

TEST_F(KerasLayer, LambdaGivesWayToAReplacement) {
  const Model doubling = tile::parse("function (X) -> (Y) { Y = X + X; }");
  expect_answer(load(lambda(kScaling[0]), {.replacements = {{"it", doubling}}}), {1, 2, 3}, {2, 4, 6});
}

TEST_F(KerasLayer, LambdaMayNameAStockFunction) {
  expect_answer(
      load(file_of("Lambda", R"("function": "abs", "function_type": "function", "module": "builtins")")),
      {-1, 2, 3}, {1, 2, 3});
  expect_answer(load(file_of("Lambda", R"("function": "relu", "function_type": "function")")), {-1, 2, 3},
                {0, 2, 3});
  EXPECT_THAT(
      refusal(file_of("Lambda", R"("function": "relu", "function_type": "function", "module": "mine")")),
      HasSubstr("defined in the module 'mine'"));
}

TEST_F(KerasLayer, LambdaThatIsNoFormulaIsRefusedWithTheCause) {
  const std::pair<const char*, const char*> functions[] = {
      // lambda x: x * SCALE
      {"YwEAAAAAAAAAAAAAAAIAAAADAAAA8xQAAACVAFUAWwAAAAAAAAAAAC0FAAAkACkBTikB2gVTQ0FMRSkB2gF4cwEAAAAg2gg8c3Rya"
       "W5nPtoIPGxhbWJkYT5yBAAAAAEAAABzCAAAAIAAiCGMZYop8wAAAAA=",
       "the global 'SCALE'"},
      // lambda x: print(x)
      {"YwEAAAAAAAAAAAAAAAMAAAADAAAA8xgAAACVAFsBAAAAAAAAAABVADUBAAAAAAAAJAApAU4pAdoFcHJpbnQpAdoBeHMBAAAAINoIP"
       "HN0cmluZz7aCDxsYW1iZGE+cgQAAAABAAAAcwgAAACAAIwlkAGMKPMAAAAA",
       "calls 'print'"},
      // lambda x: K.random_normal(x)
      {"YwEAAAAAAAAAAAAAAAMAAAADAAAA8ywAAACVAFsAAAAAAAAAAABSAwAAAAAAAAAAAAAAAAAAAAAAAFUANQEAAAAAAAAkACkBTikC2"
       "gFL2g1yYW5kb21fbm9ybWFsKQHaAXhzAQAAACDaCDxzdHJpbmc+2gg8bGFtYmRhPnIFAAAAAQAAAHMNAAAAgACMIY8viS+"
       "YIdQKHPMAAAAA",
       "calls 'K.random_normal'"},
      // lambda x: x if x else 0
      {"YwEAAAAAAAAAAAAAAAEAAAADAAAA8xgAAACVAFUAKAAAAAAAAABhAgAAVQAkAFMBJAApAk7pAAAAAKkAKQHaAXhzAQAAACDaCDxzd"
       "HJpbmc+2gg8bGFtYmRhPnIFAAAAAQAAAHMMAAAAgACOcYghiC2QYYgt8wAAAAA=",
       "a branch"},
      // lambda x: x.sum()
      {"YwEAAAAAAAAAAAAAAAIAAAADAAAA8yIAAACVAFUAUgEAAAAAAAAAAAAAAAAAAAAAAAA1AAAAAAAAACQAKQFOKQHaA3N1bSkB2gF4c"
       "wEAAAAg2gg8c3RyaW5nPtoIPGxhbWJkYT5yBAAAAAEAAABzCgAAAIAAiCGPJYkljCfzAAAAAA==",
       "the method 'sum'"},
      // lambda x, mask: x * mask
      {"YwIAAAAAAAAAAAAAAAIAAAADAAAA8woAAACVAFgBLQUAACQAKQFOqQApAtoBeNoEbWFza3MCAAAAICDaCDxzdHJpbmc+"
       "2gg8bGFtYmRhPnIFAAAAAQAAAHMGAAAAgACQAZII8wAAAAA=",
       "reads 'mask'"},
      // lambda x: lambda: 1
      {"YwEAAAAAAAAAAAAAAAEAAAADAAAA8wgAAACVAFMBGgAkACkCTmMAAAAAAAAAAAAAAAABAAAAEwAAAPMEAAAAlQBnASkCTukBAAAAq"
       "QByAwAAAPMAAAAA2gg8c3RyaW5nPtoIPGxhbWJkYT7aGjxsYW1iZGE+Ljxsb2NhbHM+LjxsYW1iZGE+"
       "AQAAAHMEAAAAgACQIXIEAAAAcgMAAAApAdoBeHMBAAAAIHIFAAAAcgYAAAByBgAAAAEAAABzBAAAAIAAiilyBAAAAA==",
       "an inner function"},
      // lambda x: [[x] * 999] * 999
      {"YwEAAAAAAAAAAAAAAAIAAAADAAAA8xYAAACVAFUALwFTAS0FAAAvAVMBLQUAACQAKQJOaecDAACpACkB2gF4cwEAAAAg2gg8c3Rya"
       "W5nPtoIPGxhbWJkYT5yBAAAAAEAAABzEQAAAIAAiEGIM5ATiTmIK5gD0gob8wAAAAA=",
       "more values than the limit"},
  };
  for (const auto& [code, cause] : functions)
    EXPECT_THAT(refusal(lambda(code)), AllOf(HasSubstr("'it' (Lambda)"), HasSubstr(cause)));
}

TEST_F(KerasLayer, LambdaSurvivesAnyChangedByte) {
  for (const std::string_view text : kScaling) {
    const std::string whole = keras::from_base64(text);
    const auto error = [](const std::string& bytes) {
      return error_of([&] { keras::read_expression(keras::read_code(bytes), {}, {}); });
    };
    EXPECT_THAT(error(whole.substr(0, whole.size() / 2)), HasSubstr("damaged"));
    for (size_t at = 0; at < whole.size(); ++at) {
      for (const char byte : "\x00\x01\x29\x72\x7d\xff"s)
        EXPECT_NE(error(std::string(whole).replace(at, 1, 1, byte)), "an internal error") << at;
    }
  }
}

TEST_F(KerasLayer, NodeOfTensorFlowTakesItsConstants) {
  const auto node = [&](std::string_view op) {
    return file_of(
        "TensorFlowOpLayer",
        fmt::format(R"("node_def": {{"op": "{}", "input": ["x", "y"]}}, "constants": {{"1": 127.5}})", op),
        "2.2.4-tf");
  };
  expect_answer(load(node("RealDiv")), {0, 51, 255}, {0, 0.4, 2});
  EXPECT_THAT(refusal(node("Zeta")), HasSubstr("operation 'Zeta' is not supported"));
}

TEST_F(KerasLayer, ActivationOfTheUsersOwnIsRefused) {
  EXPECT_THAT(
      refusal(file_of("Activation",
                      R"("activation": {"module": "builtins", "class_name": "function", "config": "mish"})")),
      HasSubstr("its activation 'mish' is Python code"));
}

TEST_F(KerasLayer, OfKeras1IsRefusedWhereTheFileDoesNotTell) {
  EXPECT_THAT(refusal(file_of("UpSampling2D", R"("size": [2, 2])", "1.2.2")),
              HasSubstr("did not save its 'dim_ordering'"));
  EXPECT_THAT(refusal(file_of("BatchNormalization", R"("mode": 1)", "1.2.2")), HasSubstr("mode 1"));
}

}  // namespace
}  // namespace gingham::testing
