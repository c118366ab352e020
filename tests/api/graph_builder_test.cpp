#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "frontend/model.h"
#include "ir/reference.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using gingham::testing::random_tensor;
using Values = GraphBuilder::Values;

Tensor floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.size(); ++i) values.push_back(tensor.real(i));
  return values;
}

/// "batch 3 ?".
std::string sizes(const GraphBuilder::Value& value) {
  std::string text;
  for (size_t axis = 0; const int64_t size : value.shape()) {
    const std::string& name = value.info().size_names[axis++];
    text += (axis > 1 ? " " : "") + (size >= 0 ? std::to_string(size) : name.empty() ? "?" : name);
  }
  return text;
}

class GraphBuilderTest : public Test {
 protected:
  GraphBuilder::Value ints(const Shape& values) { return b.constant({{std::ssize(values)}, values}); }
  GraphBuilder::Value image() { return b.input("image", DType::Float32, {"batch", 3, "height", 32}); }

  /// By the reference evaluator.
  std::vector<double> evaluate(const GraphBuilder::Value& output, const std::vector<Tensor>& inputs) {
    ir::Trace trace(inputs);
    const Model model = b.build({{"out", output}});
    return elements(ir::evaluate(trace.graph(model.definition().lower(trace)), inputs)[0]);
  }

  GraphBuilder b;
};

#define EXPECT_REFUSED(call, text) EXPECT_THAT(([&] { call; }), ThrowsMessage<Error>(HasSubstr(text)))

TEST_F(GraphBuilderTest, InfersTypesAndFreeSizes) {
  const auto x = image(), w = b.constant(random_tensor({8, 3, 3, 3}, 1));
  const auto same = b.op("Conv", {x, w}, {{"pads", {1, 1, 1, 1}}});
  EXPECT_EQ(sizes(same), "batch 8 height 32");
  EXPECT_EQ(sizes(b.op("Conv", {x, w}, {{"strides", {2, 2}}})), "batch 8 ? 15");
  EXPECT_EQ(sizes(b.op("Reshape", {b.op("GlobalAveragePool", {same}), ints({-1, 8})})), "batch 8");
  EXPECT_EQ(b.op("Cast", {x}, {{"to", DType::Int8}}).dtype(), DType::Int8);

  // Sizes are followed through tensors that hold them.
  const auto shape = b.op("Concat", {b.op("Shape", {x}, {{"end", 1}}), ints({96, -1})}, {{"axis", 0}});
  EXPECT_EQ(sizes(b.op("Reshape", {x, shape})), "batch 96 height");

  const Values best = b.op("TopK", {x, ints({5})}, {}, 2);
  EXPECT_EQ(sizes(best[1]), "batch 3 height 5");
  EXPECT_EQ(best[1].dtype(), DType::Int64);
}

TEST_F(GraphBuilderTest, AnExampleSizeNeverPassesForAFixedOne) {
  const auto x = image();
  EXPECT_EQ(sizes(b.op("Slice", {x, ints({0}), ints({10}), ints({2})})), "batch 3 ? 32");
  EXPECT_EQ(sizes(b.op("Resize", {x, {}, b.constant(floats({1, 1, 0.3f, 2}))})), "batch 3 ? 64");
  // This is valid for a batch of 5 or 1, neither of which is the example.
  EXPECT_THAT(sizes(b.op("Add", {x, b.constant(random_tensor({5, 1, 1, 1}, 1))})), EndsWith(" 3 height 32"));
}

TEST_F(GraphBuilderTest, SizesThatDependOnDataAreUnknown) {
  const auto x = b.input("x", DType::Float32, {6, 4}), start = b.input("start", DType::Int64, {1});
  EXPECT_EQ(sizes(b.op("NonZero", {x})), "2 ?");
  EXPECT_EQ(sizes(b.op("Unique", {x}, {}, 3)[2]), "24");
  EXPECT_EQ(sizes(b.op("Reshape", {x, b.input("shape", DType::Int64, {3})})), "? ? ?");
  const auto rows = b.op("Slice", {x, start, b.op("Add", {start, ints({3})})});
  EXPECT_EQ(sizes(rows), "? 4");
  EXPECT_EQ(sizes(b.op("Reshape", {rows, ints({2, 6})})), "2 6");
  EXPECT_EQ(sizes(b.assume_shape(rows, {3, -1})), "3 4");
  EXPECT_REFUSED(b.assume_shape(rows, {3, 5}), "axis 1 of float32[?, 4]");
}

TEST_F(GraphBuilderTest, BodiesCaptureOuterValues) {
  const auto x = b.input("x", DType::Float32, {"n"}), flag = b.input("flag", DType::Bool, {});
  const auto squared = b.op("Mul", {x, x});
  const auto chosen = b.op("If", {flag},
                           {{"then_branch", [&](const Values&) { return Values{squared}; }},
                            {"else_branch", [&](const Values&) { return Values{b.op("Neg", {x})}; }}});
  const auto add_x = [&](const Values& in) { return Values{in[1], b.op("Add", {in[2], x}), in[2]}; };
  const Values looped = b.op("Loop", {b.constant({Shape{}, Shape{3}}), {}, chosen}, {{"body", add_x}}, 0);
  ASSERT_EQ(looped.size(), 2);
  EXPECT_EQ(sizes(looped[0]), "n");
  EXPECT_EQ(sizes(looped[1]), "3 n");
  const auto multiply = [&](const Values& in) { return Values{b.op("Mul", {in[0], in[1]})}; };
  const auto product = b.op("Scan", {x, looped[1]}, {{"body", multiply}, {"num_scan_inputs", 1}});

  const auto given = [](bool value) { return std::vector{floats({2, 3}), Tensor({}, std::vector{value})}; };
  EXPECT_THAT(evaluate(looped[0], given(true)), ElementsAre(10, 18));
  EXPECT_THAT(evaluate(looped[0], given(false)), ElementsAre(4, 6));
  EXPECT_THAT(evaluate(product, given(true)), ElementsAre(2 * 4 * 6 * 8, 3 * 9 * 12 * 15));

  const auto one_or_two = b.op("If", {flag},
                               {{"then_branch", [&](const Values&) { return Values{ints({1})}; }},
                                {"else_branch", [&](const Values&) { return Values{ints({1, 2})}; }}});
  EXPECT_EQ(sizes(one_or_two), "?");
}

TEST_F(GraphBuilderTest, StatesAndParametersSurviveSaving) {
  const auto x = b.input("x", DType::Float32, {2});
  const auto last = b.state("last", floats({10, 20}));
  const auto y = b.op("Add", {b.op("Mul", {x, b.parameter("scale", floats({2, 3}))}), last});
  b.assign(last, b.op("Add", {x, b.weight("step", floats({1, 1}))}));  // No output needs this.
  const gingham::testing::ScratchFolder folder;
  b.build({{"y", y}}).with_weights({{"step", floats({5, 5})}}).save(folder.path() / "model");

  const Model model = load(folder.path() / "model");
  EXPECT_THAT(model.definition().weights,
              ElementsAre(FieldsAre("scale", _, true), FieldsAre("step", _, false)));
  const Session session(model);
  EXPECT_THAT(elements(session.run({floats({1, 2})})[0]), ElementsAre(12, 26));
  EXPECT_THAT(elements(session.run({floats({0, 0})})[0]), ElementsAre(6, 7));
  session.reset_states();
  EXPECT_THAT(elements(session.run({floats({0, 0})})[0]), ElementsAre(10, 20));
  session.set_parameter("scale", floats({-1, -1}));
  EXPECT_THAT(elements(session.run({floats({1, 2})})[0]), ElementsAre(4, 3));
}

TEST_F(GraphBuilderTest, TheModelSharesLargeTensors) {
  const Tensor large = random_tensor({64, 64}, 1);
  const Model model = b.build({{"w", b.weight("large", large)}, {"c", b.constant(large)}});
  EXPECT_EQ(model.weights().at("large").bytes().data(), large.bytes().data());
  ir::Trace trace(std::vector<Tensor>{});
  EXPECT_EQ(model.definition().lower(trace)[1].as<ir::Constant>()->tensor.bytes().data(),
            large.bytes().data());
}

TEST_F(GraphBuilderTest, LabelsNameTheLayersOfReportsAndErrors) {
  const auto x = image();
  b.set_label("block");
  const Model model = b.build({{"y", b.op("Relu", {x})}});
  EXPECT_THAT(model.info().layers[0].name, StartsWith("block/Relu"));
  EXPECT_REFUSED(b.op("MatMul", {x, b.constant(random_tensor({7, 2}, 1))}),
                 "block: MatMul(float32[batch, 3, height, 32], float32[7, 2]): ");
}

TEST_F(GraphBuilderTest, RefusesBadUseAndGoesOn) {
  const auto x = b.input("x", DType::Float32, {2}), total = b.state("total", floats({0}));
  EXPECT_REFUSED(b.op("Rleu", {x}), "Rleu(float32[2]): there is no such operator");
  EXPECT_REFUSED(b.op("Add", {x}), "input 1 is missing");
  EXPECT_REFUSED(b.op("Add", {x, x, x}), "does not take input 2");
  EXPECT_REFUSED(b.op("Add", {x, ints({1})}), "int64");
  EXPECT_REFUSED(b.op("Softmax", {x}, {{"axes", 0}}), "does not take the attribute 'axes'");
  EXPECT_REFUSED(b.op("Softmax", {x}, {{"axis", "last"}}), "wrong type");
  EXPECT_REFUSED(b.op("Relu", {x}, {}, 2), "no output 1");
  EXPECT_REFUSED(b.op("Split", {x}, {{"num_outputs", 2}}), "'num_outputs' must equal");
  EXPECT_REFUSED(b.op("SequenceConstruct", {x}), "a sequence");
  EXPECT_REFUSED(b.op("Relu", {GraphBuilder().input("x", DType::Float32, {2})}), "another builder");
  EXPECT_REFUSED(b.input("x", DType::Float32, {}), "the name 'x' is taken");
  EXPECT_REFUSED(b.input("", DType::Float32, {}), "is empty");
  EXPECT_REFUSED(b.input("y", DType::Float32, {-2}), "input 'y': a size cannot be -2");
  EXPECT_REFUSED(b.assign(x, x), "only a value that state() returned");
  EXPECT_REFUSED(b.assign(total, x), "the state 'total' is float32[1], but is assigned float32[2]");
  EXPECT_REFUSED(b.build({}), "at least one output");
  EXPECT_REFUSED(b.build({{"y", x}, {"y", x}}), "two outputs");
  EXPECT_REFUSED(b.build({{"y", {}}}), "a value is empty");

  GraphBuilder::Value inner;
  const auto branches = [&](const GraphBuilder::Body& body) {
    b.op("If", {b.constant({DType::Bool, {}})},
         {{"then_branch", body},
          {"else_branch", [&](const Values&) { return Values{inner = b.op("Abs", {x})}; }}});
  };
  EXPECT_REFUSED(branches([&](const Values&) { return Values{ints({1})}; }), "its type and rank");
  EXPECT_REFUSED(branches([&](const Values&) { return b.assign(total, total), Values{x}; }), "inside a body");
  EXPECT_REFUSED(b.op("Neg", {inner}), "a body that has returned");

  // An integer may stand for a float attribute.
  EXPECT_THAT(evaluate(b.op("LeakyRelu", {x}, {{"alpha", 2}}), {floats({-1, 1})}), ElementsAre(-2, 1));
}

}  // namespace
}  // namespace gingham
