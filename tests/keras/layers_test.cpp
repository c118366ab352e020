// The C++ layers. Networks are built as in generate/, and must give Keras's answers with its weights.

#include <gingham/gingham.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "cases.h"
#include "testing/tensors.h"

namespace gingham::layers {
namespace {

using ::testing::HasSubstr;
using namespace gingham::testing;

void expect_keras_answers(const Functional& network, const std::string& name,
                          const std::string& file = "model.keras") {
  const std::filesystem::path folder =
      keras_case(name.find('/') == std::string::npos ? std::string(kKeras3) + "/" + name : name);
  network.load_weights(folder / file);
  const std::vector<Tensor> got = evaluate(network, read_numbered(folder, "input")),
                            want = read_numbered(folder, "expected");
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_LE(relative_error(got[i], want[i]), 1e-4) << file << ", output " << i;
}

Sequential classifier(int64_t filters = 3) {
  return {Input({6, 6, 2}),
          Conv2D({.filters = filters, .kernel = 3, .activation = relu}),
          BatchNormalization(),
          MaxPooling2D(),
          Flatten(),
          Dense({.units = 4}),
          PReLU(),
          Dense({.units = 4, .activation = softmax})};
}

bool same_weights(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(
      a, b, [](const Tensor& x, const Tensor& y) { return std::ranges::equal(x.bytes(), y.bytes()); });
}

TEST(Layers, LoadEveryKindOfWeightsFile) {
  for (const char* file : {"model.weights.h5", "model.h5", "model.keras", "shards.weights.json"}) {
    expect_keras_answers(classifier(), "sequential", file);
  }
  for (const char* release : {"keras-2.2.4", "keras-2.13.1", "keras-2.22.0"}) {
    expect_keras_answers(classifier(), std::string(release) + "/sequential", "model.weights.h5");
  }
}

TEST(Layers, ShareAndNestAsInKeras) {
  const Symbol a = Input({3}), b = Input({3}), x = Input({3});
  const Layer dense = Dense({.units = 3});
  const Functional inner(x, Dense({.units = 3})(dense(x)));
  const Functional outer({a, b},
                         {Dense({.units = 2})(inner(dense(Dense({.units = 3})(dense(a))))), dense(b)});
  expect_keras_answers(outer, "shared");
  expect_keras_answers(outer, "shared", "model.h5");
  EXPECT_EQ(outer.count_params(), 3 * 12 + 8);
}

TEST(Layers, ConvolveAsInKeras) {
  const Symbol line = Input({-1, 4}), picture = Input({-1, -1, 4}), volume = Input({4, 3, 5, 2});
  expect_keras_answers(
      Functional(
          {line, picture, volume},
          {Conv1D({.filters = 3, .kernel = 3, .strides = 2, .activation = relu})(line),
           Conv1D({.filters = 2, .kernel = 3, .padding = causal, .dilation_rate = 2})(line),
           Conv1D({.filters = 6, .kernel = 4, .padding = same, .groups = 2})(line),
           DepthwiseConv1D({.kernel = 3, .strides = 2, .padding = same, .depth_multiplier = 2})(line),
           SeparableConv1D({.filters = 3, .kernel = 2, .depth_multiplier = 2, .use_bias = false})(line),
           Conv2D({.filters = 3, .kernel = {2, 3}, .strides = {2, 1}, .padding = same})(picture),
           Conv2D({.filters = 2, .kernel = 3, .dilation_rate = {2, 1}, .use_bias = false})(picture),
           Conv2D({.filters = 4, .kernel = 3, .strides = 2, .padding = same, .groups = 4})(picture),
           DepthwiseConv2D({.kernel = 3, .strides = 2, .padding = same})(picture),
           DepthwiseConv2D({.kernel = 2, .dilation_rate = 2, .depth_multiplier = 2})(picture),
           SeparableConv2D({.filters = 3, .kernel = 3, .strides = 2, .padding = same, .activation = tanh})(
               picture),
           Conv3D({.filters = 2, .kernel = {2, 2, 3}, .strides = {2, 1, 2}, .padding = same})(volume),
           Conv3D({.filters = 1, .kernel = 2})(volume)}),
      "convolution", "model.h5");
}

TEST(Layers, MergeAsInKeras) {
  const Symbol a = Input({2, 3}), b = Input({2, 3}), row = Input({3});
  const Symbols all{a, b, row}, pair{a, b};
  expect_keras_answers(
      Functional(all, {Add()(all), Multiply()(all), Average()(all), Maximum()(all), Minimum()(all),
                       Subtract()(pair), Concatenate()(pair), Concatenate(1)(pair), Dot(2)(pair),
                       Dot({1, 1}, true)(pair), Dot(-1)({row, row}), Dot({2, 1})({a, row})}),
      "merging");
}

TEST(Layers, HaveKerasDefaults) {
  const Symbol x = Input({3, 2}), picture = Input({2, 3, 1}), steps = Input({4, 2}), small = Input({2, 2, 1});
  expect_keras_answers(
      Functional({x, picture, steps, small},
                 {Activation(hard_sigmoid)(x), LSTM({.units = 2})(x), GRU({.units = 2})(x), LeakyReLU()(x),
                  UpSampling2D(2, "bilinear")(picture),
                  Bidirectional(SimpleRNN({.units = 2, .return_sequences = true}))(steps),
                  Flatten()(Conv2DTranspose({.filters = 1, .kernel = 3, .strides = 2, .output_padding = 1})(
                      small))}),
      "release_arithmetic");
}

TEST(Layers, TakeTileFunctionsWithWeights) {
  const Model affine = tile::parse("function (X, S, B) -> (Y) { Y = X * S + B; }");
  const Model doubling = tile::parse("function (X) -> (Y) { Y = 2 * X; }");
  const auto custom = [&] { return Custom(affine, {{{3}}, {{3}}}, "Affine"); };
  const Sequential inner{Input({3}), Dense({.units = 3}), custom(), Dense({.units = 2})};
  expect_keras_answers(Sequential{Input({3}), custom(), Custom(doubling), inner}, "python_code");
}

TEST(Layers, FollowShapesMasksAndStates) {
  const Symbol tokens = Input({-1}, {.dtype = DType::Int32});
  const Symbol x = Embedding({.input_dim = 9, .output_dim = 4, .mask_zero = true})(tokens);
  const Symbol attended =
      MultiHeadAttention({.num_heads = 2, .key_dim = 3})({x, x}, {.use_causal_mask = true});
  const Symbol mixed = TimeDistributed(Dense({.units = 5}))(LayerNormalization()(Add()({x, attended})));
  EXPECT_EQ(mixed.shape(), (Shape{-1, -1, 5}));
  const Symbols encoded = LSTM({.units = 3, .return_state = true}).call({mixed});
  ASSERT_EQ(encoded.size(), 3);
  const Symbol decoded =
      LSTM({.units = 3, .return_sequences = true})(x, {.initial_state = {encoded[1], encoded[2]}});
  const Functional network(tokens, GlobalAveragePooling1D()(decoded));
  const Tensor padded = evaluate(network, {Tensor({1, 5}, std::vector<int32_t>{3, 8, 1, 0, 0})})[0];
  EXPECT_LE(relative_error(padded, evaluate(network, {Tensor({1, 3}, std::vector<int32_t>{3, 8, 1})})[0]),
            1e-6);
  EXPECT_EQ(from_config("CenterCrop", R"({"height": 2, "width": 3})")(Input({-1, 8, 1})).shape(),
            (Shape{-1, 2, 3, 1}));
}

TEST(Layers, Summarise) {
  Sequential network(Input({-1, 4}), {}, {.name = "tagger"});
  network.add(GRU({.units = 2})).add(Dense({.units = 3})).add(Dense({.units = 1, .name = "dense"}));
  EXPECT_EQ(network.summary(),
            "Model: tagger\n"
            "Layer (type)        Output shape  Parameters\n"
            "input (InputLayer)  ?x?x4                  0\n"
            "gru (GRU)           ?x2                   48\n"
            "dense_1 (Dense)     ?x3                    9\n"
            "dense (Dense)       ?x1                    4\n"
            "Total                                     61\n");
  EXPECT_EQ(network.get_layer("dense_1").count_params(), 9);
}

TEST(Layers, DrawWeightsFromTheSeed) {
  const auto weights = [](uint64_t seed, Seed own = {}) {
    const auto dense = [&] {
      return Dense({.units = 4, .use_bias = false, .kernel_initializer = HeNormal(own)});
    };
    return Sequential(Input({4}), {dense(), dense()}, {.seed = seed}).get_weights();
  };
  EXPECT_TRUE(same_weights(weights(1), weights(1)));
  EXPECT_FALSE(same_weights(weights(1), weights(2)));
  EXPECT_FALSE(same_weights({weights(1)[0]}, {weights(1)[1]}));
  EXPECT_TRUE(same_weights(weights(1, 5), weights(2, 5)));
}

TEST(Layers, DrawWeightsWithKerasVariances) {
  const std::pair<Initializer, double> cases[] = {{GlorotUniform(), 2.0 / 600},
                                                  {GlorotNormal(), 2.0 / 600},
                                                  {HeUniform(), 2.0 / 200},
                                                  {HeNormal(), 2.0 / 200},
                                                  {LecunUniform(), 1.0 / 200},
                                                  {LecunNormal(), 1.0 / 200},
                                                  {RandomNormal(), 0.0025},
                                                  {RandomUniform(), 0.01 / 12},
                                                  {TruncatedNormal(), 0.0025 * 0.7737},
                                                  {Orthogonal(), 1.0 / 200},
                                                  {Constant(3), 9}};
  for (const auto& [initializer, mean_square] : cases) {
    const Layer layer = Conv1D({.filters = 100, .kernel = 4, .kernel_initializer = initializer});
    layer(Input({4, 50}));
    const Tensor kernel = layer.get_weights()[0];
    const std::span<const float> values = kernel.values<float>();
    EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 20000 / mean_square,
                1, 0.04);
  }
  const std::vector<Tensor> lstm = Sequential{Input({1, 1}), LSTM({.units = 2})}.get_weights();
  EXPECT_THAT(lstm[2].values<float>(), ::testing::ElementsAre(0, 0, 1, 1, 0, 0, 0, 0));
  const std::span<const float> rows = lstm[1].values<float>();
  EXPECT_NEAR(std::inner_product(rows.begin(), rows.begin() + 8, rows.begin() + 8, 0.0), 0, 1e-6);
}

TEST(Layers, RunWithTheWeightsThatTheyHadThen) {
  const Sequential network{Input({2}), Dense({.units = 1})};
  network.set_weights({Tensor({2, 1}, std::vector<float>{2, 3}), Tensor({1}, std::vector<double>{1})});
  const Session session{network};
  network.set_weights({Tensor(DType::Float32, {2, 1}), Tensor(DType::Float32, {1})});
  const Tensor x({1, 2}, std::vector<float>{10, 100});
  EXPECT_EQ(session.run({x})[0].real(0), 321);
  EXPECT_EQ(evaluate(network, {x})[0].real(0), 0);
}

TEST(Layers, CompileARecurrenceOnceForAnyLength) {
  const auto kernels = [](int64_t length) {
    const Model model = Sequential{Input({length, 3}), LSTM({.units = 5})};
    const std::vector<Listing> stages = list_stages(model, {model.sample_input(0)}, "cpu-avx2");
    return std::ranges::count_if(stages,
                                 [](const Listing& stage) { return stage.file_name.ends_with(".cl"); });
  };
  EXPECT_EQ(kernels(1000), kernels(20));
  EXPECT_THAT(kernels(1000), ::testing::AllOf(::testing::Ge(2), ::testing::Le(8)));
}

TEST(Layers, DropOutOnlyWhenCalledForTraining) {
  const Symbol x = Input({4000});
  const Session session{Functional({x}, {Dropout(0.25)(x), Dropout(0.25)(x, {.training = true})})};
  const Tensor ones({1, 4000}, std::vector<float>(4000, 1));
  const std::vector<Tensor> first = session.run({ones});
  EXPECT_EQ(relative_error(first[0], ones), 0);
  const std::span<const float> kept = first[1].values<float>();
  EXPECT_NEAR(std::ranges::count(kept, 0.0F), 1000, 120);
  EXPECT_NEAR(std::ranges::max(kept), 4.0 / 3, 1e-6);
  EXPECT_FALSE(same_weights({first[1]}, {session.run({ones})[1]}));
}

TEST(Layers, SpellTheirArgumentsAsKerasDoes) {
  const auto expect_same = [](const Shape& shape, const Layer& layer, const char* class_name,
                              const char* config) {
    const Sequential ours{Input(shape), layer}, stock{Input(shape), from_config(class_name, config)};
    stock.set_weights(ours.get_weights());
    const Tensor x = ours.model().sample_input(0), got = evaluate(ours, {x})[0],
                 want = evaluate(stock, {x})[0];
    ASSERT_EQ(got.shape(), want.shape()) << class_name;
    EXPECT_EQ(relative_error(got, want), 0) << class_name;
  };
  const Shape line{5, 3}, picture{5, 6, 2}, volume{3, 5, 4, 2};
  expect_same(line, EinsumDense({.equation = "abc,cd->abd", .output_shape = {-1, 4}, .bias_axes = "d"}),
              "EinsumDense", R"({"equation": "abc,cd->abd", "output_shape": [null, 4], "bias_axes": "d"})");
  expect_same(line, Masking(1), "Masking", R"({"mask_value": 1})");
  expect_same(line, Conv1DTranspose({.filters = 2, .kernel = 3, .strides = 2}), "Conv1DTranspose",
              R"({"filters": 2, "kernel_size": [3], "strides": [2]})");
  expect_same(volume, Conv3DTranspose({.filters = 1, .kernel = {1, 2, 3}}), "Conv3DTranspose",
              R"({"filters": 1, "kernel_size": [1, 2, 3]})");
  expect_same(line, ELU(0.5), "ELU", R"({"alpha": 0.5})");
  expect_same(line, Softmax(1), "Softmax", R"({"axis": 1})");
  expect_same(picture, Reshape({-1, 4}), "Reshape", R"({"target_shape": [-1, 4]})");
  expect_same(picture, Permute({2, 3, 1}), "Permute", R"({"dims": [2, 3, 1]})");
  expect_same({4}, RepeatVector(3), "RepeatVector", R"({"n": 3})");
  expect_same(line, ZeroPadding1D({1, 2}), "ZeroPadding1D", R"({"padding": [1, 2]})");
  expect_same(picture, ZeroPadding2D({1, 2}), "ZeroPadding2D", R"({"padding": [[1, 1], [2, 2]]})");
  expect_same(volume, ZeroPadding3D(), "ZeroPadding3D", R"({"padding": [[1, 1], [1, 1], [1, 1]]})");
  expect_same(line, Cropping1D({2, 1}), "Cropping1D", R"({"cropping": [2, 1]})");
  expect_same(picture, Cropping2D({1, 2}), "Cropping2D", R"({"cropping": [[1, 1], [2, 2]]})");
  expect_same(volume, Cropping3D({0, 2, 1}), "Cropping3D", R"({"cropping": [[0, 0], [2, 2], [1, 1]]})");
  expect_same(line, UpSampling1D(3), "UpSampling1D", R"({"size": 3})");
  expect_same(volume, UpSampling3D({1, 2, 3}), "UpSampling3D", R"({"size": [1, 2, 3]})");
}

TEST(Layers, RefuseWhatDoesNotFitAndLoseNothing) {
  Sequential network = classifier(5);
  const std::vector<Tensor> before = network.get_weights();
  EXPECT_THAT(error_of([&] { network.load_weights(keras_3_case("sequential") / "model.weights.h5"); }),
              HasSubstr("model.weights.h5: layer 'conv2d' (Conv2D): its kernel has the shape 3x3x2x3"));
  std::vector<Tensor> wrong(before.size(), Tensor(DType::Float32, before[0].shape()));
  EXPECT_THAT(error_of([&] { network.set_weights(wrong); }), HasSubstr("weight 1 (bias) has the shape 5"));
  EXPECT_THAT(error_of([&] { network.add(Conv2D({.filters = 1, .kernel = 1})); }),
              HasSubstr("must have 4 axes"));
  EXPECT_THAT(error_of([&] { network.add(Dense({})); }), HasSubstr("'units' must be a positive size"));
  EXPECT_TRUE(same_weights(network.get_weights(), before));

  const Symbol x = Input({4, 2});
  EXPECT_THAT(error_of([&] { Dense({.units = 1}).get_weights(); }), HasSubstr("call it on an input first"));
  EXPECT_THAT(error_of([&] { Functional(Input({1}), Flatten()(x)); }),
              HasSubstr("not among the network's inputs"));
  EXPECT_THAT(error_of([&] { Conv1D({.filters = 1, .kernel = 1, .depth_multiplier = 2})(x); }),
              HasSubstr("'depth_multiplier'"));
  EXPECT_THAT(
      error_of([&] { Sequential(x, Dense({.units = 1, .name = "a"}), Dense({.units = 1, .name = "a"})); }),
      HasSubstr("two layers are named 'a'"));
  EXPECT_THAT(error_of([&] { from_config("Highway"); }), HasSubstr("no stock layer 'Highway'"));
}

}  // namespace
}  // namespace gingham::layers
