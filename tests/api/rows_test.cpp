#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "../onnx/writer.h"
#include "testing/tensors.h"

namespace gingham::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Counts = std::vector<int64_t>;

/// The model's inputs take any shape, or the first takes `fixed`.
Model onnx(const Fields& graph, const std::optional<Shape>& fixed = {}) {
  frontend::Model model = OnnxFile(model_bytes(graph)).load();
  model.info.inputs[0].shape = fixed;
  return {std::make_shared<frontend::Model>(std::move(model)), "model"};
}

Fields from_x_to_y(const Fields& nodes) { return input("x") + nodes + outputs("y"); }

Fields reshape(const std::string& from, const std::string& to, const Counts& shape) {
  return weights(to + "_shape", integers(shape)) + node("Reshape", from + " " + to + "_shape", to);
}

Fields lstm(const std::string& from, const std::string& to) {
  return weights("w", random_tensor({1, 16, 8}, 1)) + weights("r", random_tensor({1, 16, 4}, 2)) +
         node("LSTM", from + " w r", to, attribute("hidden_size", 4));
}

/// The number of rows, as an int64 scalar "n".
const Fields kRows = weights("zero", scalar<int64_t>(0)) + weights("one", scalar<int64_t>(1)) +
                     node("Shape", "x", "shape") + node("Gather", "shape zero", "n");

void expect_same(const Tensors& got, const Tensors& want) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(got[i].shape(), want[i].shape());
    EXPECT_LT(relative_error(got[i], want[i]), 1e-5);
  }
}

/// Expects predict() to give what run() does, and returns the rows that were done after each part.
Counts parts_of(const Model& model, const Tensors& inputs, int64_t batch_size = 4) {
  const Session session(model, {.device = "vulkan"});
  Counts done;
  const Tensors got =
      session.predict(inputs, batch_size, [&](int64_t rows, int64_t) { done.push_back(rows); });
  expect_same(got, session.run(inputs));
  return done;
}

TEST(Predict, RunsWholeWhatIsNoBatch) {
  EXPECT_THAT(parts_of(onnx(from_x_to_y(lstm("x", "y"))), {random_tensor({100, 1, 8}, 3)}, 32),
              ElementsAre(100));
  EXPECT_THAT(parts_of(onnx(from_x_to_y(node("Softmax", "x", "y"))), {random_tensor({256}, 3)}, 32),
              ElementsAre(256));
  const Fields nearest = input("queries") + input("documents") +
                         node("Gemm", "queries documents", "scores", attribute("transB", 1)) +
                         node("ArgMax", "scores", "y", attribute("axis", 1)) + outputs("y");
  EXPECT_THAT(parts_of(onnx(nearest), {random_tensor({64, 8}, 1), random_tensor({64, 8}, 2)}, 32),
              ElementsAre(64));
  // Now the documents are seen to be no part of the batch.
  EXPECT_THAT(parts_of(onnx(nearest), {random_tensor({64, 8}, 1), random_tensor({50, 8}, 2)}, 32),
              ElementsAre(32, 64));
}

TEST(Predict, RunsWholeWhereRowsMeetOrTheirPositionOrNumberCounts) {
  const Fields first_axis = weights("axes", integers({0}));
  const Fields as_float = attribute("to", 1);
  for (const Fields& nodes : {
           first_axis + node("ReduceMean", "x axes", "mean") + node("Sub", "x mean", "y"),
           first_axis + node("ReduceSum", "x axes", "y"),
           weights("axis", scalar<int64_t>(0)) + node("CumSum", "x axis", "y"),
           weights("start", integers({-1})) + weights("end", integers({INT64_MIN})) + first_axis +
               node("Slice", "x start end axes start", "y"),
           reshape("x", "flat", {3, -1}) + node("Softmax", "flat", "soft") + reshape("soft", "y", {-1, 3}),
           kRows + node("Cast", "n", "count", as_float) + node("Div", "x count", "y"),
           kRows + node("Range", "zero n one", "range") + reshape("range", "column", {-1, 1}) +
               node("Cast", "column", "place", as_float) + node("Add", "x place", "y"),
           node("Shape", "x", "y"),
           node("NonZero", "x", "y"),
       }) {
    EXPECT_THAT(parts_of(onnx(from_x_to_y(nodes)), {random_tensor({9, 3}, 1)}), ElementsAre(9));
  }
}

TEST(Predict, SplitsThroughReshapesLoopsAndBroadcasts) {
  const Fields swap = attribute("perm", Counts{1, 0, 2});
  const Fields product = weights("k", random_tensor({8, 8}, 2)) + node("MatMul", "merged k", "product");
  for (const Fields& nodes : {
           reshape("x", "merged", {-1, 8}) + product + reshape("product", "y", {-1, 6, 8}),
           reshape("x", "merged", {-1, 8}) + node("Softmax", "merged", "y"),
           node("Transpose", "x", "steps", swap) + reshape("steps", "merged", {-1, 8}) + product +
               reshape("product", "heads", {6, -1, 4}) + node("Softmax", "heads", "y", attribute("axis", 0)),
           node("Transpose", "x", "steps", swap) + lstm("steps", "y"),
           node("Shape", "x", "shape") + weights("token", random_tensor({1, 1, 8}, 2)) +
               node("Expand", "token shape", "tokens") +
               node("Concat", "tokens x", "y", attribute("axis", 1)),
           weights("k", integers({2})) + node("TopK", "x k", "y places"),
       }) {
    EXPECT_THAT(parts_of(onnx(from_x_to_y(nodes)), {random_tensor({9, 6, 8}, 1)}), ElementsAre(4, 8, 9));
  }
}

TEST(Predict, PassesOnWhatIsNotPerRow) {
  const Fields graph = input("x") + input("scale") + node("Mul", "x scale", "y") +
                       node("Neg", "scale", "minus") + outputs("y minus");
  EXPECT_THAT(parts_of(onnx(graph), {random_tensor({9, 3}, 1), floats({1, 2, 3})}), ElementsAre(4, 8, 9));
}

TEST(Predict, AvoidsASingleRowWhereItMeansSomethingElse) {
  const Model squeezing = onnx(from_x_to_y(node("Squeeze", "x", "y")));
  EXPECT_THAT(parts_of(squeezing, {random_tensor({5, 1, 3}, 1)}), ElementsAre(4, 5));
  EXPECT_THAT(parts_of(squeezing, {random_tensor({5, 1, 3}, 1)}, 1), ElementsAre(2, 4, 5));
}

TEST(Predict, PadsAFixedBatchOnlyIfItsRowsAreIndependent) {
  const Tensor x = random_tensor({6, 5, 8}, 1);
  const Fields recurrent =
      from_x_to_y(node("Transpose", "x", "steps", attribute("perm", Counts{1, 0, 2})) + lstm("steps", "y"));
  expect_same(Session(onnx(recurrent, Shape{4, 5, 8}), {.device = "vulkan"}).predict({x}),
              Session(onnx(recurrent), {.device = "vulkan"}).run({x}));
  const Model mixing = onnx(from_x_to_y(node("Softmax", "x", "y", attribute("axis", 0))), Shape{4, 5, 8});
  EXPECT_THAT([&] { Session(mixing, {.device = "vulkan"}).predict({x}); },
              ThrowsMessage<Error>(HasSubstr("takes 4 rows, not 6, and they cannot be run in parts")));
}

TEST(Predict, ReadsTheTablesOfIndicesOfAFixedBatch) {
  const auto picking = [](const Counts& places) {
    const Fields nodes =
        weights("places", integers(places).reshaped({2, 2})) + node("GatherND", "x places", "y");
    return Session(onnx(from_x_to_y(nodes), Shape{2, 2}), {.device = "vulkan"});
  };
  const Tensor x({3, 2}, std::vector{1.F, 2.F, 3.F, 4.F, 5.F, 6.F});
  EXPECT_THAT(elements(picking({0, 1, 1, 1}).predict({x})[0]), ElementsAre(2, 4, 6));
  EXPECT_THROW(picking({1, 1, 0, 1}).predict({x}), Error);
}

TEST(Predict, SplitsRowsThatDrawRandomNumbers) {
  const layers::Symbol input = layers::Input({64});
  const Model noisy = layers::Functional(input, layers::Dropout(0.5)(input, {.training = true}));
  int parts = 0;
  Session(noisy, {.device = "vulkan"}).predict({random_tensor({8, 64}, 1)}, 4, [&](int64_t, int64_t) {
    ++parts;
  });
  EXPECT_EQ(parts, 2);
}

TEST(SplitTest, OneDeviceRunsWhatIsNoBatch) {
  const Model softmax = onnx(from_x_to_y(node("Softmax", "x", "y")));
  const Tensor x = random_tensor({256}, 1);
  expect_same(Session(softmax, {.device = "opencl:0,opencl:0"}).run({x}),
              Session(softmax, {.device = "opencl:0"}).run({x}));
}

}  // namespace
}  // namespace gingham::testing
