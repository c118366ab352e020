#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "../onnx/writer.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using enum Preprocess;

/// Operators in a row on a channels-first picture, some with a number for all channels or one for each.
Model chain(const std::vector<std::pair<std::string, std::vector<float>>>& steps,
            DType dtype = DType::Float32) {
  Fields graph = input("x", dtype) + node("Cast", "x", "v", attribute("to", 1));
  std::string last = "v";
  for (const auto& [kind, numbers] : steps) {
    const std::string operand = last + "_operand";
    std::string inputs = last;
    if (kind == "Conv") {
      graph += weights(operand, random_tensor({3, 3, 1, 1}, 1));
      inputs += " " + operand;
    } else if (kind == "Resize") {
      graph += weights(operand, floats({1, 1, 0.4F, 0.4F}));
      inputs += " - " + operand;
    } else if (!numbers.empty()) {
      graph += weights(operand, Tensor({std::ssize(numbers), 1, 1}, numbers));
      inputs += " " + operand;
    }
    last += "v";
    graph += node(kind, inputs, last, kind == "Resize" ? text_attribute("mode", "linear") : "");
  }
  return {std::make_shared<frontend::Model>(OnnxFile(model_bytes(graph + outputs(last))).load()), "model"};
}

const std::pair<std::string, std::vector<float>> kConv{"Conv", {}};

TEST(InputScale, FollowsFromTheFirstLayersOrTheType) {
  EXPECT_EQ(find_preprocess(chain({{"Div", {255}}, kConv})), EightBit);
  EXPECT_EQ(find_preprocess(chain({{"Resize", {}}, {"Div", {127.5}}, {"Sub", {1}}, kConv})), EightBit);
  EXPECT_EQ(find_preprocess(chain({{"Sub", {104, 117, 124}}, kConv})), EightBit);
  EXPECT_EQ(find_preprocess(chain({{"Div", {65535}}, kConv})), SixteenBit);
  EXPECT_EQ(
      find_preprocess(chain({{"Sub", {0.485F, 0.456F, 0.406F}}, {"Div", {0.229F, 0.224F, 0.225F}}, kConv})),
      Unit);
  EXPECT_EQ(find_preprocess(chain({{"Mul", {2}}, {"Sub", {1}}, kConv})), Unit);
  EXPECT_EQ(find_preprocess(chain({kConv}, DType::UInt8)), EightBit);
}

TEST(InputScale, FollowsFromTheNameOfAKerasApplication) {
  for (const auto& [name, preset] : {std::pair{"resnet50", Caffe},
                                     {"resnet50v2", Tf},
                                     {"mobilenetv2_1.00_224", Tf},
                                     {"densenet121", Torch}}) {
    const layers::Sequential network(layers::Input({8, 8, 3}), {layers::Dense({.units = 2})}, {.name = name});
    EXPECT_EQ(find_preprocess(network), preset) << name;
  }
}

TEST(InputScale, IsNeverGuessed) {
  for (const Model& model : {chain({kConv}), chain({kConv, {"Div", {255}}}), chain({{"Relu", {}}})})
    EXPECT_THAT([&] { find_preprocess(model); },
                ThrowsMessage<Error>(HasSubstr("raw, unit, tf, caffe, torch")));
}

TEST(OutputScale, FollowsFromTheLastLayersOrElseTheInput) {
  const auto scale = [](const Model& model, std::optional<Preprocess> input) {
    return to_string(find_output_scale(model, input));
  };
  EXPECT_EQ(scale(chain({kConv, {"Sigmoid", {}}}), Raw), "0 to 1");
  EXPECT_EQ(scale(chain({kConv, {"Sigmoid", {}}, {"Resize", {}}}), Torch), "0 to 1");
  EXPECT_EQ(scale(chain({kConv, {"Softmax", {}}}), Raw), "0 to 1");
  EXPECT_EQ(scale(chain({kConv, {"Tanh", {}}}), Unit), "-1 to 1");
  EXPECT_EQ(scale(chain({kConv, {"Tanh", {}}, {"Mul", {150}}, {"Add", {127.5}}}), Unit), "0 to 255");
  EXPECT_EQ(scale(chain({kConv, {"Relu", {}}, {"Min", {255}}}), Unit), "0 to 255");
  EXPECT_EQ(scale(chain({kConv, {"Mul", {255}}}), Unit), "0 to 255");
  EXPECT_EQ(scale(chain({{"Div", {255}}, kConv}), Raw), "0 to 1");
  EXPECT_EQ(scale(chain({{"Div", {255}}, kConv, {"Mul", {255}}}), {}), "0 to 255");
  EXPECT_EQ(scale(chain({{"Mul", {1.6F}}}), Unit), "0 to 1");
  EXPECT_EQ(scale(chain({kConv}), Raw), "0 to 255");
  EXPECT_EQ(scale(chain({kConv}), Tf), "-1 to 1");
  EXPECT_EQ(scale(chain({kConv}), Torch), "as under the preset 'torch'");
  EXPECT_EQ(scale(chain({kConv}), {}), "0 to 1");
}

}  // namespace
}  // namespace gingham::testing
