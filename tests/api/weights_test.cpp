#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include "frontend/model.h"
#include "ir/build.h"
#include "ir/reference.h"
#include "testing/scratch.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

using namespace ::testing;
using gingham::testing::random_tensor;
using gingham::testing::relative_error;
using Weights = std::map<std::string, Tensor>;

/// The first output by the reference evaluator, with `parameters` fed as inputs.
Tensor evaluate(const Model& model, const Weights& parameters = {}) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < model.info().inputs.size(); ++i) inputs.push_back(model.sample_input(i));
  ir::Trace trace(inputs);
  ir::Graph graph{trace.inputs()};
  for (const auto& [name, tensor] : parameters) {
    graph.inputs.push_back(trace.parameters[name] =
                               ir::input(name, {tensor.dtype(), ir::to_dims(tensor.shape())}));
    inputs.push_back(tensor);
  }
  graph.outputs = model.definition().lower(trace);
  return ir::evaluate(graph, inputs)[0];
}

Model nested_network() {
  using namespace layers;
  const Layer shared = Dense({.units = 20, .name = "shared"});
  const Sequential inner(Input({20}), {Dense({.units = 20, .name = "dense"}), shared}, {.name = "inner"});
  const Symbol x = Input({20});
  return Functional(x, Dense({.units = 2, .name = "dense"})(inner(shared(x)))).model();
}

/// Its tensors are inline, large and small, and one is an attribute.
Model onnx_model() {
  GraphBuilder b;
  const auto x =
      b.op("MatMul", {b.input("x", DType::Float32, {2, 20}), b.weight("w", random_tensor({20, 20}, 7))});
  const auto y = b.op("MatMul", {b.op("Add", {x, b.weight("b", random_tensor({20}, 8))}),
                                 b.constant(random_tensor({20, 20}, 9))});
  const auto bytes = std::make_shared<const std::string>(b.to_onnx({{"y", y}}));
  return load_from_memory(std::as_bytes(std::span(*bytes)), bytes);
}

TEST(WeightsTest, NamesAreUniqueAndSharedLayersAppearOnce) {
  EXPECT_THAT(nested_network().weights(),
              ElementsAre(Key("dense/bias"), Key("dense/kernel"), Key("inner/dense/bias"),
                          Key("inner/dense/kernel"), Key("shared/bias"), Key("shared/kernel")));
}

TEST(WeightsTest, ReplacedWeightsActAsParametersDoAndAreSaved) {
  const gingham::testing::ScratchFolder folder;
  for (const Model& model : {nested_network(), onnx_model()}) {
    const Tensor before = evaluate(model);
    Weights changed;
    for (const auto& [name, tensor] : model.weights()) {
      if (tensor.dtype() == DType::Float32) changed[name] = random_tensor(tensor.shape(), changed.size());
    }
    const Tensor expected = evaluate(model, changed);
    ASSERT_GT(relative_error(expected, before), 0.01);

    // In two steps, so that a model made by with_weights() is changed again.
    Weights rest = changed;
    rest.erase(rest.begin());
    model.with_weights({*changed.begin()}).with_weights(rest).save(folder.path() / "changed");
    const Model loaded = load(folder.path() / "changed");
    EXPECT_LT(relative_error(evaluate(loaded), expected), 1e-6);
    EXPECT_EQ(loaded.info().format, model.info().format);
    EXPECT_EQ(relative_error(evaluate(model), before), 0);
  }
}

TEST(WeightsTest, RefusesWhatDoesNotFit) {
  const Model model = nested_network();
  const auto refuses = [&](const std::string& name, const Tensor& tensor, const char* message) {
    EXPECT_THAT(([&] { model.with_weights({{name, tensor}}); }), ThrowsMessage<Error>(HasSubstr(message)));
  };
  refuses("dense/gamma", {}, "there is no weight 'dense/gamma'");
  refuses("dense/bias", {DType::Float32, {3}}, "weight 'dense/bias' is float32 2, but is given float32 3");
  refuses("dense/bias", {DType::Float64, {2}}, "but is given float64 2");
}

}  // namespace
}  // namespace gingham
