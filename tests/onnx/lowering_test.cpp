#include <gmock/gmock.h>

#include <algorithm>

#include "ir/build.h"
#include "writer.h"

namespace gingham::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Operation>
int64_t count_nodes(const Fields& graph, const Tensors& inputs) {
  ir::Trace trace(inputs);
  return std::ranges::count_if(
      ir::topological_order(OnnxFile(model_bytes(graph)).load().lower(trace)),
      [](const auto& node) { return std::holds_alternative<Operation>(node->operation); });
}

std::vector<double> first_output(const Fields& graph, const Tensors& inputs, int64_t opset = 21) {
  return elements(OnnxFile(model_bytes(graph, opset)).evaluate(inputs)[0]);
}

TEST(OnnxLowering, ErrorsNameTheNodeAndTheShapes) {
  const OnnxFile file(model_bytes(input("x") + weights("w", Tensor(DType::Float32, {4, 3, 1, 1})) +
                                  node("Conv", "x w", "y") + outputs("y")));
  EXPECT_EQ(file.error({Tensor(DType::Float32, {1, 2, 5, 5})}),
            "node 'y' (Conv): the kernel expects 3 input channels, but gets 2");
}

TEST(OnnxLowering, TheOpsetDecidesTheMeaning) {
  const Fields graph = input("x") + node("Softmax", "x", "y", attribute("axis", 0)) + outputs("y");
  EXPECT_THAT(first_output(graph, {Tensor(DType::Float32, {2, 2})}, 12), ::testing::Each(0.25));
  EXPECT_THAT(first_output(graph, {Tensor(DType::Float32, {2, 2})}, 13), ::testing::Each(0.5));
}

TEST(OnnxLowering, AnIndexOutOfRangeReadsZeroAndWritesNothing) {
  const Fields ports = input("x") + input("i", DType::Int64) + outputs("y");
  const Tensors inputs{floats({1, 2, 3}), integers({-1, int64_t{1} << 32, -4})};
  EXPECT_THAT(first_output(ports + node("Gather", "x i", "y"), inputs), ElementsAre(3, 0, 0));
  EXPECT_THAT(first_output(ports + node("ScatterElements", "x i x", "y"), inputs), ElementsAre(1, 2, 1));
}

TEST(OnnxLowering, ABackwardSliceStartsAtTheFirstElementAtTheLeast) {
  const Fields graph = input("x") + weights("far", integers({-9})) + weights("back", integers({-1})) +
                       node("Slice", "x far far - back", "y") + outputs("y");
  EXPECT_THAT(first_output(graph, {floats({1, 2, 3})}), ElementsAre(1));
}

TEST(OnnxLowering, ABackwardSliceTakesTheLargestIntegerAsAnOpenEnd) {
  const Fields graph = input("x") + weights("end", integers({INT64_MAX})) + weights("back", integers({-1})) +
                       node("Slice", "x back end - back", "y") + outputs("y");
  EXPECT_THAT(first_output(graph, {floats({1, 2, 3})}), ElementsAre(3, 2, 1));
}

TEST(OnnxLowering, ShapeArithmeticKeepsASizeFree) {
  const Fields graph =
      input("x") + weights("one", integers({1})) + weights("rest", integers({2, -1})) +
      weights("start", integers({0})) + weights("end", integers({INT64_MAX})) + node("Shape", "x", "shape") +
      node("Slice", "shape start one", "rows") + node("Concat", "rows rest", "target", attribute("axis", 0)) +
      node("Reshape", "x target", "r") + node("Slice", "r one end start", "y") + outputs("y");
  const auto symbols = std::make_shared<ir::Symbols>();
  const ir::Expr rows = symbols->add(5, 1);
  ir::Trace trace({ir::input("x", {DType::Float32, {rows, 6}})}, {Tensor(DType::Float32, {5, 6})});
  EXPECT_EQ(OnnxFile(model_bytes(graph)).load().lower(trace)[0].shape(), (ir::Dims{rows - 1, 2, 3}));
  EXPECT_TRUE(symbols->admits(std::vector<int64_t>{77}));
}

Fields choice(const Fields& condition, const Fields& otherwise) {
  return input("x") + weights("zero", scalar(0.F)) + condition +
         node("If", "c", "y",
              graph_attribute("then_branch", node("Neg", "x", "t") + outputs("t")) +
                  graph_attribute("else_branch", otherwise + outputs("e"))) +
         outputs("y");
}

TEST(OnnxLowering, ABranchOnDataIsCompiledAndOneOnShapesIsResolved) {
  const Fields on_data = node("ReduceSum", "x", "s") + node("Greater", "s zero", "c");
  const Fields on_shape = node("Size", "x", "s") + node("Cast", "s", "c", attribute("to", 9));
  const Fields same = node("Abs", "x", "e"), longer = node("Concat", "x x", "e", attribute("axis", 0));
  EXPECT_EQ(count_nodes<ir::If>(choice(on_data, same), {floats({1, 2})}), 1);
  EXPECT_EQ(count_nodes<ir::If>(choice(on_shape, same), {floats({1, 2})}), 0);
  EXPECT_THAT(first_output(choice(on_data, same), {floats({1, 2})}), ElementsAre(-1, -2));
  EXPECT_THAT(first_output(choice(on_data, same), {floats({1, -2})}), ElementsAre(1, 2));
  EXPECT_THAT(first_output(choice(on_data, longer), {floats({1, -2})}), ElementsAre(1, -2, 1, -2));
}

Fields loop_of(const Fields& step, const std::string& limit) {
  const Fields body = input("i") + input("c") + input("v") + step +
                      node("ReduceMax", "w", "peak", attribute("keepdims", 0)) +
                      node("Less", "peak ten", "more") + outputs("more w peak");
  return input("x") + weights("ten", scalar(10.F)) + weights("two", scalar<int64_t>(2)) +
         weights("go", scalar(true)) +
         node("Loop", limit + " go x", "y peaks", graph_attribute("body", body)) + outputs("y peaks");
}

TEST(OnnxLowering, ALoopEndsByItsConditionOrItsLimit) {
  const Fields doubling = node("Add", "v v", "w");
  const Tensors got = OnnxFile(model_bytes(loop_of(doubling, "-"))).evaluate({floats({1, 2})});
  EXPECT_THAT(elements(got[0]), ElementsAre(8, 16));
  EXPECT_THAT(elements(got[1]), ElementsAre(4, 8, 16));
  EXPECT_THAT(first_output(loop_of(doubling, "two"), {floats({1, 2})}), ElementsAre(4, 8));
  EXPECT_EQ(count_nodes<ir::Loop>(loop_of(doubling, "two"), {floats({1, 2})}), 1);
}

TEST(OnnxLowering, ALoopWhoseShapeGrowsIsUnrolled) {
  const Fields graph = loop_of(node("Concat", "v x", "w", attribute("axis", 0)), "two");
  EXPECT_THAT(first_output(graph, {floats({1, 2})}), ElementsAre(1, 2, 1, 2, 1, 2));
  EXPECT_EQ(count_nodes<ir::Loop>(graph, {floats({1, 2})}), 0);
}

TEST(OnnxLowering, AFunctionGetsItsCallersAttributesOrItsDefaults) {
  const Fields reference = field(5, field(1, "alpha") + field(21, "slope"));
  const Fields body = field(1, "a") + field(2, "b") + field(4, "LeakyRelu") + reference;
  const Fields fallback = real_attribute("slope", 0.5).substr(2);
  const Fields function = field(1, "Leak") + field(10, "my") + field(4, "a") + field(5, "b") +
                          field(7, body) + field(11, fallback);
  const Fields graph = input("x") + node("my.Leak", "x", "y", real_attribute("slope", 0.25)) +
                       node("my.Leak", "x", "z") + outputs("y z");
  const Tensors got = OnnxFile(model_bytes(graph, 21, field(25, function))).evaluate({floats({-8})});
  EXPECT_THAT(elements(got[0]), ElementsAre(-2));
  EXPECT_THAT(elements(got[1]), ElementsAre(-4));
}

TEST(OnnxLowering, QuantisingClipsAndRoundsToEven) {
  const Fields graph = input("x") + weights("s", scalar(2.F)) + weights("z", scalar<int8_t>(1)) +
                       node("QuantizeLinear", "x s z", "q") + node("DequantizeLinear", "q s z", "y") +
                       outputs("y");
  EXPECT_THAT(first_output(graph, {floats({1, 3, 1000, -1000})}), ElementsAre(0, 4, 252, -258));
}

TEST(OnnxLowering, AMicrosoftOperatorRefusesAnAttributeThatItDoesNotKnow) {
  const OnnxFile file(
      model_bytes(input("x") + node("com.microsoft.Gelu", "x", "y", attribute("novel", 1)) + outputs("y")));
  EXPECT_THAT(file.error({floats({1})}), HasSubstr("the attribute 'novel' is not supported"));
}

TEST(OnnxLowering, EachRandomNodeAndEachTripHasItsOwnNumbers) {
  const Fields draw = attribute("shape", std::vector<int64_t>{2000});
  const Fields body = input("i") + input("c") + node("RandomUniform", "", "u", draw) + outputs("c u");
  const Fields graph = weights("two", scalar<int64_t>(2)) + node("RandomNormal", "", "a", draw) +
                       node("RandomNormal", "", "b", draw) +
                       node("Loop", "two -", "trips", graph_attribute("body", body)) + outputs("a b trips");
  const Tensors got = OnnxFile(model_bytes(graph)).evaluate({});
  double sum = 0, squares = 0, shared = 0, shared_trips = 0;
  for (int64_t i = 0; i < 2000; ++i) {
    sum += got[0].real(i) / 2000;
    squares += got[0].real(i) * got[0].real(i) / 2000;
    shared += got[0].real(i) * got[1].real(i) / 2000;
    shared_trips += got[2].real(i) * got[2].real(2000 + i) / 2000;
  }
  EXPECT_NEAR(sum, 0, 0.1);
  EXPECT_NEAR(squares, 1, 0.1);
  EXPECT_NEAR(shared, 0, 0.1);
  EXPECT_NEAR(shared_trips, 0.25, 0.03);
}

}  // namespace
}  // namespace gingham::testing
