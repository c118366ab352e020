// Operators that the ONNX project's node tests leave out, with values worked out from their definitions.

#include <gmock/gmock.h>

#include <cmath>

#include "testing/tensors.h"
#include "writer.h"

namespace gingham::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// One node on the input x and on weights.
OnnxFile single(const std::string& kind, const Fields& attributes, const Tensors& given = {},
                int64_t opset = 7) {
  Fields graph = input("x") + outputs("y");
  std::string names = "x";
  for (size_t i = 0; i < given.size(); ++i) {
    graph += weights("w" + std::to_string(i), given[i]);
    names += " w" + std::to_string(i);
  }
  return OnnxFile(model_bytes(graph + node(kind, names, "y", attributes), opset));
}

std::vector<double> result(const OnnxFile& file, const Tensor& x) { return elements(file.evaluate({x})[0]); }

Fields reals_attribute(const std::string& name, const std::vector<float>& values) {
  const std::string packed(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  return field(5, field(1, name) + field(7, packed) + field(20, 6));
}

template <typename T>
Tensor vector_of(const std::vector<T>& values) {
  return {{std::ssize(values)}, values};
}

TEST(OnnxOperators, ImageScalerAddsABiasToEachChannel) {
  const OnnxFile file =
      single("ImageScaler", real_attribute("scale", 0.5) + reals_attribute("bias", {1, 2, 3}));
  EXPECT_THAT(result(file, floats({2, 4, 6}).reshaped({1, 3, 1, 1})), ElementsAre(2, 4, 6));
  EXPECT_THAT(file.error({Tensor(DType::Float32, {1, 2, 1, 1})}),
              HasSubstr("there are 3 biases for 2 channels"));
}

TEST(OnnxOperators, ExperimentalActivationsTakeTheirParameters) {
  const Fields both = real_attribute("alpha", 2) + real_attribute("beta", 0.5);
  EXPECT_THAT(result(single("Affine", both), floats({3})), ElementsAre(6.5));
  EXPECT_THAT(result(single("ScaledTanh", both), floats({3})),
              ElementsAre(DoubleNear(2 * std::tanh(1.5), 1e-6)));
  EXPECT_THAT(result(single("ParametricSoftplus", both), floats({3})),
              ElementsAre(DoubleNear(2 * std::log1p(std::exp(1.5)), 1e-6)));
  EXPECT_THAT(result(single("Scale", real_attribute("scale", 4)), floats({3})), ElementsAre(12));
}

TEST(OnnxOperators, CropAndDynamicSliceKeepARegion) {
  const Tensor x = floats({1, 2, 3, 4, 5, 6}).reshaped({1, 1, 2, 3});
  EXPECT_THAT(result(single("Crop", attribute("border", {1, 0, 0, 1})), x), ElementsAre(2, 3));
  const Fields corner = attribute("border", {0, 1, 0, 0});
  EXPECT_THAT(result(single("Crop", corner + attribute("scale", std::vector<int64_t>{1, 2})), x),
              ElementsAre(4, 5));
  EXPECT_THAT(single("Crop", corner + attribute("scale", std::vector<int64_t>{2, 2})).error({x}),
              HasSubstr("does not lie in an input of the shape 1x1x2x3"));
  EXPECT_THAT(result(single("DynamicSlice", {}, {integers({-1}), integers({9}), integers({3})}), x),
              ElementsAre(3, 6));
}

TEST(OnnxOperators, OldFormsKeepTheirAttributes) {
  const Tensor x = floats({0, 4, 10, 14}).reshaped({1, 2, 1, 2});
  const Fields centre = attribute("normalize_variance", 0);
  EXPECT_THAT(result(single("MeanVarianceNormalization", centre), x), ElementsAre(-2, 2, -2, 2));
  EXPECT_THAT(result(single("MeanVarianceNormalization", centre + attribute("across_channels", 1)), x),
              ElementsAre(-7, -3, 3, 7));
  EXPECT_THAT(
      result(single("Upsample", real_attribute("height_scale", 2) + real_attribute("width_scale", 1), {}, 6),
             x),
      ElementsAre(0, 4, 0, 4, 10, 14, 10, 14));
}

TEST(OnnxOperators, AQuantisedLstmIsNearItsFloatTwinAndAnEmptyRowEndsInZero) {
  const Fields shared = input("x") + outputs("y h") + weights("w", random_tensor({1, 3, 8}, 1, DType::Int8)) +
                        weights("r", random_tensor({1, 2, 8}, 2, DType::Int8)) +
                        weights("s", floats({0.125})) + weights("z", vector_of<int8_t>({4})) +
                        weights("n", vector_of<int32_t>({5, 0})) +
                        weights("start", random_tensor({1, 2, 2}, 3));
  const auto restored = [](const std::string& name) {
    return node("DequantizeLinear", name + " s z", name + "1") +
           node("Transpose", name + "1", name + "2", attribute("perm", {0, 2, 1}));
  };
  const auto run = [&](const Fields& nodes) {
    return OnnxFile(model_bytes(shared + nodes)).evaluate({random_tensor({5, 2, 3}, 4)});
  };
  const Tensors got = run(node("com.microsoft.DynamicQuantizeLSTM", "x w r - n start - - s z s z", "y h",
                               attribute("hidden_size", 2)));
  const double error = relative_error(
      got[0], run(restored("w") + restored("r") + node("LSTM", "x w2 r2 - n start", "y h"))[0]);
  EXPECT_GT(error, 1e-5);
  EXPECT_LT(error, 2e-2);
  EXPECT_THAT(elements(got[1]), ElementsAre(got[0].real(16), got[0].real(17), 0, 0));
}

TEST(OnnxOperators, Bnb4CodesStartInTheUpperHalfOfAByte) {
  const auto product = [](int64_t kind) {
    const Fields sizes =
        attribute("K", 3) + attribute("N", 1) + attribute("block_size", 2) + attribute("quant_type", kind);
    return single("com.microsoft.MatMulBnb4", sizes, {vector_of<uint8_t>({0x07, 0xf0}), floats({2, 8})});
  };
  const Tensor x = floats({1, 10, 100}).reshaped({1, 3});
  EXPECT_THAT(result(product(0), x), ElementsAre(10 * 0.25 * 2 - 100 * 0.25 * 8));
  EXPECT_THAT(result(product(1), x), ElementsAre(-2 + 100 * 8));
  EXPECT_THAT(product(2).error({x}), HasSubstr("the quant_type 2 is not supported"));
}

TEST(OnnxOperators, QLinearWhereRescalesEachSide) {
  const Fields graph = input("c", DType::Bool) + outputs("y") + weights("a", vector_of<uint8_t>({10, 20})) +
                       weights("one", scalar(1.F)) + weights("two", scalar(2.F)) +
                       weights("z", scalar<uint8_t>(4)) +
                       node("com.microsoft.QLinearWhere", "c a one z a two z two z", "y");
  Tensor condition(DType::Bool, {2});
  condition.set_real(0, 1);
  EXPECT_THAT(result(OnnxFile(model_bytes(graph)), condition), ElementsAre(7, 20));
}

TEST(OnnxOperators, ManySamplesFollowTheWeightsOfTheirClasses) {
  const Tensor scores =
      floats({-INFINITY, std::log(1.F), -INFINITY, std::log(3.F), -INFINITY}).reshaped({1, 5});
  std::vector<double> shares(5);
  for (const double drawn : result(single("Multinomial", attribute("sample_size", 4000)), scores))
    shares.at(static_cast<size_t>(drawn)) += 1.0 / 4000;
  EXPECT_THAT(shares, ElementsAre(0, DoubleNear(0.25, 0.03), 0, DoubleNear(0.75, 0.03), 0));
}

}  // namespace
}  // namespace gingham::testing
