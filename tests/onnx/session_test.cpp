#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <numbers>

#include "testing/tensors.h"
#include "writer.h"

namespace gingham::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class OnnxSession : public ::testing::TestWithParam<const char*> {
 public:
  static void TearDownTestSuite() { devices.clear(); }

 protected:
  static const Device& device(const std::string& api = GetParam()) {
    return devices.try_emplace(api, DeviceOptions{.device = api}).first->second;
  }

  static Session session(const Fields& graph, const LoadOptions& options = {}, int64_t opset = 21) {
    return {load(OnnxFile(model_bytes(graph, opset)).path(), options), {device()}};
  }

 private:
  static inline std::map<std::string, Device> devices;
};

TEST_P(OnnxSession, ACacheStaysOnTheDeviceAndFeedsAnotherModel) {
  const Session append =
      session(input("past") + input("x") + node("Concat", "past x", "present", attribute("axis", 0)) +
              node("Neg", "x", "y") + outputs("present y"));
  const DeviceTensor cache(device(), floats({7}));
  for (const float value : {1, 2, 3}) {
    const Tensors rest = append.run_on_device({cache, floats({value})}, {{"present", cache}});
    ASSERT_EQ(rest.size(), 1);
    EXPECT_THAT(elements(rest[0]), ElementsAre(-value));
  }
  EXPECT_THAT(elements(cache.read()), ElementsAre(7, 1, 2, 3));
  const Session total = session(input("x") + node("ReduceSum", "x", "y") + outputs("y"));
  EXPECT_THAT(elements(total.run_on_device({cache})[0]), ElementsAre(13));

  EXPECT_THAT([&] { total.run_on_device({cache}, {{"z", cache}}); },
              ThrowsMessage<Error>(HasSubstr("no output 'z'")));
  EXPECT_THAT([&] { append.run_on_device({cache, cache}, {{"present", cache}, {"y", cache}}); },
              ThrowsMessage<Error>(HasSubstr("the same tensor")));
  EXPECT_THAT([&] { append.run_on_device({cache, Tensor(DType::Float32, {1, 1})}, {{"present", cache}}); },
              ThrowsMessage<Error>(HasSubstr("cannot concatenate")));
  EXPECT_THAT(elements(cache.read()), ElementsAre(7, 1, 2, 3));
  const DeviceTensor elsewhere(device(GetParam() == std::string("opencl") ? "vulkan" : "opencl"));
  EXPECT_THAT([&] { total.run_on_device({elsewhere}); }, ThrowsMessage<Error>(HasSubstr("another Device")));
}

TEST_P(OnnxSession, AHostOperatorGetsItsAttributesAndChoosesItsShape) {
  const HostOperator below = [](std::span<const Tensor> inputs, const OperatorAttributes& attributes) {
    std::vector<float> kept;
    for (const float value : inputs[0].values<float>()) {
      if (value < std::get<Tensor>(attributes.at("limit")).real(0)) kept.push_back(value);
    }
    return Tensors{floats(kept)};
  };
  const Session filter =
      session(input("x") + node("Abs", "x", "a") + node("my.Below", "a", "b", real_attribute("limit", 2.5)) +
                  node("Neg", "b", "y") + outputs("y"),
              {.operators = {{"my.Below", below}}});
  EXPECT_THAT(elements(filter.run({floats({-1, 5, 2})})[0]), ElementsAre(-1, -2));
  EXPECT_THAT(elements(filter.run({floats({1, 1, 2})})[0]), ElementsAre(-1, -1, -2));
  EXPECT_THAT(elements(filter.run({floats({9, 9, 9})})[0]), ElementsAre());
}

TEST_P(OnnxSession, AHundredLengthsTakeAtMostThreeCompilations) {
  const Session attend = session(
      input("x") + weights("w", random_tensor({8, 8}, 1)) + node("MatMul", "x w", "q") +
          node("Attention", "q x x", "y",
               attribute("q_num_heads", 2) + attribute("kv_num_heads", 2) + attribute("is_causal", 1)) +
          outputs("y"),
      {}, 23);
  const Tensor all = random_tensor({1, 100, 8}, 2);
  const auto first_rows = [](const Tensor& x, int64_t rows) {
    return Tensor::view(x.dtype(), {1, rows, 8}, x.bytes().first(rows * 8 * sizeof(float)));
  };
  const Tensor whole = attend.run({all})[0];
  for (int64_t length = 1; length < 100; ++length) {
    EXPECT_LT(relative_error(attend.run({first_rows(all, length)})[0], first_rows(whole, length)), 1e-5)
        << length;
  }
  EXPECT_LE(attend.prepare({all}).compilations, 3);
}

TEST_P(OnnxSession, QuantisedWeightsKeepTheirSize) {
  const Tensor x = random_tensor({1, 512}, 1), bytes = random_tensor({512, 512}, 2, DType::UInt8);
  const Fields scales = weights("s", random_tensor({512}, 3));
  const Fields sizes = attribute("K", 512) + attribute("N", 1024) + attribute("block_size", 128);
  for (const Fields& nodes :
       {scales + node("DequantizeLinear", "w s", "real") + node("MatMul", "x real", "y"),
        scales + node("com.microsoft.DynamicQuantizeMatMul", "x w s", "y"),
        weights("s", random_tensor({1024, 4}, 3)) + node("com.microsoft.MatMulNBits", "x w s", "y", sizes)}) {
    const Fields graph = input("x") + weights("w", bytes) + nodes + outputs("y");
    const Session product = session(graph);
    EXPECT_LT(product.prepare({x}).weight_bytes, bytes.size() * 11 / 10);
    EXPECT_LT(product.prepare({x}).activation_bytes, bytes.size() / 4);
    EXPECT_LT(relative_error(product.run({x})[0], OnnxFile(model_bytes(graph)).evaluate({x})[0]), 1e-5);
  }
}

TEST_P(OnnxSession, HalfFloatsAreReadAtAnyOffset) {
  const Fields graph = input("x", DType::Float16) + node("Neg", "x", "y") + outputs("y");
  const Tensor x = random_tensor({37}, 1, DType::Float16);
  EXPECT_EQ(elements(session(graph).run({x})[0]), elements(OnnxFile(model_bytes(graph)).evaluate({x})[0]));
}

TEST_P(OnnxSession, ASeedGivesTheSameBitsAndRunsAdvanceThem) {
  const OnnxFile file(model_bytes(
      node("RandomUniform", "", "y", attribute("shape", std::vector<int64_t>{37})) + outputs("y")));
  const Session drawing(load(file.path()), {device()});
  const std::vector<double> first = elements(drawing.run({})[0]);
  EXPECT_EQ(first, elements(file.evaluate({})[0]));
  EXPECT_NE(first, elements(drawing.run({})[0]));
  drawing.reset_states();
  EXPECT_EQ(first, elements(drawing.run({})[0]));
  EXPECT_NE(first, elements(Session(load(file.path()), {device()}, {.seed = 1}).run({})[0]));
}

INSTANTIATE_TEST_SUITE_P(, OnnxSession, ::testing::Values("opencl", "vulkan"),
                         [](const auto& test) { return test.param; });

TEST(OnnxKernels, ArithmeticSpellingsGiveTheKernelsOfTheNamedOperators) {
  const Fields last = attribute("axes", std::vector<int64_t>{-1});
  const Fields shared = input("x") + weights("axes", integers({-1})) + weights("one", scalar(1.F)) +
                        weights("two", scalar(2.F)) + weights("half", scalar(0.5F)) +
                        weights("root", scalar(std::numbers::sqrt2_v<float>)) +
                        weights("epsilon", scalar(1e-5F)) + weights("eighth", scalar(0.125F)) +
                        weights("g", random_tensor({64}, 1)) + outputs("y");
  const auto kernels = [&](const Fields& nodes, int64_t opset) {
    std::vector<std::string> sources;
    const Model model = load(OnnxFile(model_bytes(shared + nodes, opset)).path());
    for (const Listing& listing :
         list_stages(model, {Tensor(DType::Float32, {2, 3, 48, 64})}, "nvidia-ampere")) {
      if (listing.file_name.ends_with(".cl")) sources.push_back(listing.text);
    }
    EXPECT_FALSE(sources.empty());
    return sources;
  };
  EXPECT_EQ(kernels(node("Softmax", "x", "y"), 17),
            kernels(node("ReduceMax", "x", "peak", last) + node("Sub", "x peak", "below") +
                        node("Exp", "below", "e") + node("ReduceSum", "e axes", "total") +
                        node("Div", "e total", "y"),
                    17));
  EXPECT_EQ(kernels(node("LayerNormalization", "x g", "y", real_attribute("epsilon", 1e-5)), 17),
            kernels(node("ReduceMean", "x", "mean", last) + node("Sub", "x mean", "d") +
                        node("Pow", "d two", "square") + node("ReduceMean", "square", "variance", last) +
                        node("Add", "variance epsilon", "sum") + node("Sqrt", "sum", "deviation") +
                        node("Div", "d deviation", "normal") + node("Mul", "normal g", "y"),
                    17));
  EXPECT_EQ(kernels(node("Gelu", "x", "y"), 20),
            kernels(node("Div", "x root", "a") + node("Erf", "a", "b") + node("Add", "b one", "c") +
                        node("Mul", "x c", "d") + node("Mul", "d half", "y"),
                    20));
  EXPECT_EQ(
      kernels(node("Attention", "x x x", "y"), 23),
      kernels(node("Transpose", "x", "t", attribute("perm", {0, 1, 3, 2})) + node("MatMul", "x t", "p") +
                  node("Mul", "p eighth", "s") + node("Softmax", "s", "w") + node("MatMul", "w x", "y"),
              23));
}

}  // namespace
}  // namespace gingham::testing
