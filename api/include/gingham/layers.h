#pragma once

#include <gingham/network.h>

// Keras's layers, with its names and its defaults. Each is computed just as it is when read from a Keras
// file.
//
//   using namespace gingham::layers;
//   Sequential net{Input({28, 28, 1}), Conv2D({.filters = 32, .kernel = 3, .activation = relu}), Flatten(),
//                  Dense({.units = 10, .activation = softmax})};
//   gingham::Session session{net};

namespace gingham::layers {

/// Any of Keras's activations, by its name there.
using Function = std::string_view;
inline constexpr Function linear = "linear", relu = "relu", relu6 = "relu6", leaky_relu = "leaky_relu",
                          elu = "elu", selu = "selu", gelu = "gelu", silu = "silu", mish = "mish",
                          sigmoid = "sigmoid", hard_sigmoid = "hard_sigmoid", softplus = "softplus",
                          softsign = "softsign", tanh = "tanh", softmax = "softmax",
                          log_softmax = "log_softmax";

inline constexpr std::string_view valid = "valid", same = "same", causal = "causal";
inline constexpr std::string_view channels_last = "channels_last", channels_first = "channels_first";

/// One number for all axes, or one for each.
struct Sizes {
  Sizes() = default;
  Sizes(int64_t all) : values{all} {}
  Sizes(std::initializer_list<int64_t> each) : values(each) {}

  std::vector<int64_t> values;
};

/// How a weight's first values are drawn. One with a seed of its own gives the same values wherever it is
/// used.
struct Initializer {
  enum class Method { Constant, Uniform, Normal, TruncatedNormal, Orthogonal };
  /// What the variance is divided by.
  enum class Fan { None, In, Average };

  Method method = Method::Constant;
  double mean = 0;
  /// The standard deviation, half the width of a uniform range, or an orthogonal matrix's gain.
  double spread = 0;
  Fan fan = Fan::None;
  std::optional<uint64_t> seed;
};

using Seed = std::optional<uint64_t>;
inline Initializer Constant(double value) { return {Initializer::Method::Constant, value}; }
inline Initializer Zeros() { return Constant(0); }
inline Initializer Ones() { return Constant(1); }
GINGHAM_API Initializer RandomUniform(double minval = -0.05, double maxval = 0.05, Seed seed = {});
GINGHAM_API Initializer RandomNormal(double mean = 0, double stddev = 0.05, Seed seed = {});
GINGHAM_API Initializer TruncatedNormal(double mean = 0, double stddev = 0.05, Seed seed = {});
GINGHAM_API Initializer GlorotUniform(Seed seed = {});
GINGHAM_API Initializer GlorotNormal(Seed seed = {});
GINGHAM_API Initializer HeUniform(Seed seed = {});
GINGHAM_API Initializer HeNormal(Seed seed = {});
GINGHAM_API Initializer LecunUniform(Seed seed = {});
GINGHAM_API Initializer LecunNormal(Seed seed = {});
GINGHAM_API Initializer Orthogonal(double gain = 1, Seed seed = {});

// Dense layers and embeddings.

struct DenseOptions {
  int64_t units = 0;
  Function activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform(), bias_initializer = Zeros();
  std::string name;
};
GINGHAM_API Layer Dense(const DenseOptions& options);

struct EinsumDenseOptions {
  std::string equation;
  /// Without the batch; -1 for a free size.
  Sizes output_shape;
  Function activation = linear;
  std::string bias_axes;
  Initializer kernel_initializer = GlorotUniform(), bias_initializer = Zeros();
  std::string name;
};
GINGHAM_API Layer EinsumDense(const EinsumDenseOptions& options);

struct EmbeddingOptions {
  int64_t input_dim = 0, output_dim = 0;
  Initializer embeddings_initializer = RandomUniform();
  bool mask_zero = false;
  std::string name;
};
GINGHAM_API Layer Embedding(const EmbeddingOptions& options);
GINGHAM_API Layer Masking(double mask_value = 0);
GINGHAM_API Layer Dropout(double rate);

// Convolution and pooling. An option that a class does not have in Keras must keep its default.

struct ConvOptions {
  int64_t filters = 0;
  /// Keras's `kernel_size`.
  Sizes kernel, strides = 1;
  std::string_view padding = valid;
  Sizes output_padding;
  std::string_view data_format = channels_last;
  Sizes dilation_rate = 1;
  int64_t groups = 1, depth_multiplier = 1;
  Function activation = linear;
  bool use_bias = true;
  /// Also of depthwise and pointwise kernels.
  Initializer kernel_initializer = GlorotUniform(), bias_initializer = Zeros();
  std::string name;
};
GINGHAM_API Layer Conv1D(const ConvOptions& options);
GINGHAM_API Layer Conv2D(const ConvOptions& options);
GINGHAM_API Layer Conv3D(const ConvOptions& options);
GINGHAM_API Layer Conv1DTranspose(const ConvOptions& options);
GINGHAM_API Layer Conv2DTranspose(const ConvOptions& options);
GINGHAM_API Layer Conv3DTranspose(const ConvOptions& options);
GINGHAM_API Layer DepthwiseConv1D(const ConvOptions& options);
GINGHAM_API Layer DepthwiseConv2D(const ConvOptions& options);
GINGHAM_API Layer SeparableConv1D(const ConvOptions& options);
GINGHAM_API Layer SeparableConv2D(const ConvOptions& options);

struct PoolingOptions {
  /// The strides are the pool's size unless given.
  Sizes pool_size = 2, strides;
  std::string_view padding = valid, data_format = channels_last;
  std::string name;
};
GINGHAM_API Layer MaxPooling1D(const PoolingOptions& options = {});
GINGHAM_API Layer MaxPooling2D(const PoolingOptions& options = {});
GINGHAM_API Layer MaxPooling3D(const PoolingOptions& options = {});
GINGHAM_API Layer AveragePooling1D(const PoolingOptions& options = {});
GINGHAM_API Layer AveragePooling2D(const PoolingOptions& options = {});
GINGHAM_API Layer AveragePooling3D(const PoolingOptions& options = {});

struct GlobalPoolingOptions {
  std::string_view data_format = channels_last;
  bool keepdims = false;
  std::string name;
};
GINGHAM_API Layer GlobalMaxPooling1D(const GlobalPoolingOptions& options = {});
GINGHAM_API Layer GlobalMaxPooling2D(const GlobalPoolingOptions& options = {});
GINGHAM_API Layer GlobalMaxPooling3D(const GlobalPoolingOptions& options = {});
GINGHAM_API Layer GlobalAveragePooling1D(const GlobalPoolingOptions& options = {});
GINGHAM_API Layer GlobalAveragePooling2D(const GlobalPoolingOptions& options = {});
GINGHAM_API Layer GlobalAveragePooling3D(const GlobalPoolingOptions& options = {});

// Normalisation and activations.

struct NormalizationOptions {
  /// Only of GroupNormalization, where the default is 32.
  std::optional<int64_t> groups;
  Sizes axis = -1;
  double epsilon = 1e-3;
  bool center = true, scale = true;
  std::string name;
};
GINGHAM_API Layer BatchNormalization(const NormalizationOptions& options = {});
GINGHAM_API Layer LayerNormalization(const NormalizationOptions& options = {});
GINGHAM_API Layer GroupNormalization(const NormalizationOptions& options = {});
GINGHAM_API Layer Rescaling(double scale, double offset = 0);

struct ReLUOptions {
  std::optional<double> max_value;
  double negative_slope = 0, threshold = 0;
  std::string name;
};
GINGHAM_API Layer ReLU(const ReLUOptions& options = {});
GINGHAM_API Layer Activation(Function activation);
GINGHAM_API Layer LeakyReLU(double negative_slope = 0.3);
GINGHAM_API Layer PReLU(const Shape& shared_axes = {});
GINGHAM_API Layer ELU(double alpha = 1);
GINGHAM_API Layer Softmax(const Sizes& axis = -1);

// Merging and reshaping.

GINGHAM_API Layer Add();
GINGHAM_API Layer Subtract();
GINGHAM_API Layer Multiply();
GINGHAM_API Layer Average();
GINGHAM_API Layer Maximum();
GINGHAM_API Layer Minimum();
GINGHAM_API Layer Concatenate(int axis = -1);
GINGHAM_API Layer Dot(const Sizes& axes, bool normalize = false);

GINGHAM_API Layer Flatten();
GINGHAM_API Layer Reshape(const Shape& target_shape);
GINGHAM_API Layer Permute(const Shape& dims);
GINGHAM_API Layer RepeatVector(int64_t n);
/// In 1-D a pair is the two ends; in 2-D and 3-D, each number is both ends of an axis.
GINGHAM_API Layer ZeroPadding1D(const Sizes& padding = 1);
GINGHAM_API Layer ZeroPadding2D(const Sizes& padding = 1);
GINGHAM_API Layer ZeroPadding3D(const Sizes& padding = 1);
GINGHAM_API Layer Cropping1D(const Sizes& cropping);
GINGHAM_API Layer Cropping2D(const Sizes& cropping);
GINGHAM_API Layer Cropping3D(const Sizes& cropping);
GINGHAM_API Layer UpSampling1D(int64_t size = 2);
GINGHAM_API Layer UpSampling2D(const Sizes& size = 2, std::string_view interpolation = "nearest");
GINGHAM_API Layer UpSampling3D(const Sizes& size = 2);
GINGHAM_API Layer Resizing(int64_t height, int64_t width, std::string_view interpolation = "bilinear");

// Sequences.

struct RecurrentOptions {
  int64_t units = 0;
  Function activation = tanh, recurrent_activation = sigmoid;
  bool use_bias = true;
  Initializer kernel_initializer = GlorotUniform(), recurrent_initializer = Orthogonal(),
              bias_initializer = Zeros();
  /// Only of LSTM, and only of GRU.
  bool unit_forget_bias = true, reset_after = true;
  bool return_sequences = false, return_state = false, go_backwards = false, stateful = false;
  std::string name;
};
GINGHAM_API Layer SimpleRNN(const RecurrentOptions& options);
GINGHAM_API Layer GRU(const RecurrentOptions& options);
GINGHAM_API Layer LSTM(const RecurrentOptions& options);
/// Has two layers like `layer`, with weights of their own. An empty `merge_mode` gives both outputs.
GINGHAM_API Layer Bidirectional(const Layer& layer, std::string_view merge_mode = "concat");
GINGHAM_API Layer TimeDistributed(const Layer& layer);

struct MultiHeadAttentionOptions {
  int64_t num_heads = 0, key_dim = 0;
  std::optional<int64_t> value_dim;
  bool use_bias = true;
  Sizes output_shape, attention_axes;
  Initializer kernel_initializer = GlorotUniform(), bias_initializer = Zeros();
  std::string name;
};
/// These are called on {query, value} or {query, value, key}.
GINGHAM_API Layer MultiHeadAttention(const MultiHeadAttentionOptions& options);
GINGHAM_API Layer Attention(bool use_scale = false);
GINGHAM_API Layer AdditiveAttention(bool use_scale = true);

// Anything else.

/// Any stock layer that wraps no other, by its class and the JSON of its `get_config()`:
/// `from_config("CenterCrop", R"({"height": 8, "width": 8})")`.
GINGHAM_API Layer from_config(std::string_view class_name, std::string_view config = "{}");

struct CustomWeight {
  Shape shape;
  Initializer initializer = GlorotUniform();
};
/// A layer that `function` computes, from the layer's inputs and then its weights. See <gingham/tile.h>.
/// `class_name` is what a Keras weights file knows it by.
GINGHAM_API Layer Custom(const Model& function, const std::vector<CustomWeight>& weights = {},
                         std::string_view class_name = "Custom");

}  // namespace gingham::layers
