// Each layer is its Keras configuration.

#include "api/layers/state.h"
#include "frontend/keras/json.h"
#include "frontend/layers/catalog.h"
#include "frontend/model_replacement.h"

namespace gingham::layers {
namespace {

namespace core = frontend::layers;
using core::Datum;
using Initializers = std::map<std::string, Initializer>;

Datum list(const Shape& values) { return Datum::List(values.begin(), values.end()); }
Datum text(std::string_view value) { return value.empty() ? Datum() : Datum(std::string(value)); }

Datum sizes(const Sizes& given) {
  return given.values.empty()       ? Datum()
         : given.values.size() == 1 ? Datum(given.values[0])
                                    : list(given.values);
}

template <typename T>
Datum optional(const std::optional<T>& value) {
  return value ? Datum(*value) : Datum();
}

/// Null while it has its default, so that a class that lacks the option can refuse it otherwise.
Datum unless(const Datum& value, bool is_default) { return is_default ? Datum() : value; }

Layer stock(std::string_view class_name, Datum::Dict config = {}, const std::string& name = {},
            Initializers initializers = {}) {
  const core::Kind* kind = core::find_kind(class_name);
  if (!kind) fail("there is no stock layer '{}'", class_name);
  const auto state = make_state(class_name, name);
  state->layer->config = std::move(config);
  state->initializers = std::move(initializers);
  core::set_kind(*state->layer, *kind);
  return Layer(state);
}

template <typename Options>
Layer with_kernel(std::string_view class_name, const Options& options, Datum::Dict config) {
  return stock(class_name, std::move(config), options.name,
               {{"kernel", options.kernel_initializer}, {"bias", options.bias_initializer}});
}

Layer convolution(std::string_view class_name, const ConvOptions& o) {
  return with_kernel(class_name, o,
                     {{"filters", unless(o.filters, o.filters == 0)},
                      {"kernel_size", sizes(o.kernel)},
                      {"strides", sizes(o.strides)},
                      {"padding", text(o.padding)},
                      {"output_padding", sizes(o.output_padding)},
                      {"data_format", text(o.data_format)},
                      {"dilation_rate", sizes(o.dilation_rate)},
                      {"groups", o.groups},
                      {"depth_multiplier", unless(o.depth_multiplier, o.depth_multiplier == 1)},
                      {"activation", text(o.activation)},
                      {"use_bias", o.use_bias}});
}

Layer pooling(std::string_view class_name, const PoolingOptions& o) {
  return stock(class_name,
               {{"pool_size", sizes(o.pool_size)},
                {"strides", sizes(o.strides)},
                {"padding", text(o.padding)},
                {"data_format", text(o.data_format)}},
               o.name);
}

Layer pooling(std::string_view class_name, const GlobalPoolingOptions& o) {
  return stock(class_name, {{"data_format", text(o.data_format)}, {"keepdims", o.keepdims}}, o.name);
}

Layer normalization(std::string_view class_name, const NormalizationOptions& o) {
  return stock(class_name,
               {{"groups", optional(o.groups)},
                {"axis", sizes(o.axis)},
                {"epsilon", o.epsilon},
                {"center", o.center},
                {"scale", o.scale}},
               o.name);
}

Layer recurrent(std::string_view class_name, const RecurrentOptions& o) {
  const Layer layer = with_kernel(class_name, o,
                                  {{"units", o.units},
                                   {"activation", text(o.activation)},
                                   {"recurrent_activation", text(o.recurrent_activation)},
                                   {"use_bias", o.use_bias},
                                   {"unit_forget_bias", o.unit_forget_bias},
                                   {"reset_after", unless(o.reset_after, class_name != "GRU")},
                                   {"return_sequences", o.return_sequences},
                                   {"return_state", o.return_state},
                                   {"go_backwards", o.go_backwards},
                                   {"stateful", o.stateful}});
  layer.state()->initializers["recurrent_kernel"] = o.recurrent_initializer;
  return layer;
}

void wrap(const Layer& wrapper, std::string attribute, const Layer& inner) {
  wrapper.state()->children.push_back(inner.state());
  wrapper.state()->layer->children.push_back({std::move(attribute), inner.state()->layer});
}

}  // namespace

Layer Dense(const DenseOptions& o) {
  return with_kernel(__func__, o,
                     {{"units", o.units}, {"activation", text(o.activation)}, {"use_bias", o.use_bias}});
}

Layer EinsumDense(const EinsumDenseOptions& o) {
  return with_kernel(__func__, o,
                     {{"equation", o.equation},
                      {"output_shape", sizes(o.output_shape)},
                      {"activation", text(o.activation)},
                      {"bias_axes", text(o.bias_axes)}});
}

Layer Embedding(const EmbeddingOptions& o) {
  return stock(__func__,
               {{"input_dim", o.input_dim}, {"output_dim", o.output_dim}, {"mask_zero", o.mask_zero}}, o.name,
               {{"embeddings", o.embeddings_initializer}});
}

Layer Masking(double mask_value) { return stock(__func__, {{"mask_value", mask_value}}); }
Layer Dropout(double rate) { return stock(__func__, {{"rate", rate}}); }

Layer Conv1D(const ConvOptions& o) { return convolution(__func__, o); }
Layer Conv2D(const ConvOptions& o) { return convolution(__func__, o); }
Layer Conv3D(const ConvOptions& o) { return convolution(__func__, o); }
Layer Conv1DTranspose(const ConvOptions& o) { return convolution(__func__, o); }
Layer Conv2DTranspose(const ConvOptions& o) { return convolution(__func__, o); }
Layer Conv3DTranspose(const ConvOptions& o) { return convolution(__func__, o); }
Layer DepthwiseConv1D(const ConvOptions& o) { return convolution(__func__, o); }
Layer DepthwiseConv2D(const ConvOptions& o) { return convolution(__func__, o); }
Layer SeparableConv1D(const ConvOptions& o) { return convolution(__func__, o); }
Layer SeparableConv2D(const ConvOptions& o) { return convolution(__func__, o); }

Layer MaxPooling1D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer MaxPooling2D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer MaxPooling3D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer AveragePooling1D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer AveragePooling2D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer AveragePooling3D(const PoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalMaxPooling1D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalMaxPooling2D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalMaxPooling3D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalAveragePooling1D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalAveragePooling2D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }
Layer GlobalAveragePooling3D(const GlobalPoolingOptions& o) { return pooling(__func__, o); }

Layer BatchNormalization(const NormalizationOptions& o) { return normalization(__func__, o); }
Layer LayerNormalization(const NormalizationOptions& o) { return normalization(__func__, o); }
Layer GroupNormalization(const NormalizationOptions& o) { return normalization(__func__, o); }
Layer Rescaling(double scale, double offset) {
  return stock(__func__, {{"scale", scale}, {"offset", offset}});
}

Layer ReLU(const ReLUOptions& o) {
  return stock(__func__,
               {{"max_value", optional(o.max_value)},
                {"negative_slope", o.negative_slope},
                {"threshold", o.threshold}},
               o.name);
}
Layer Activation(Function activation) { return stock(__func__, {{"activation", text(activation)}}); }
Layer LeakyReLU(double negative_slope) { return stock(__func__, {{"negative_slope", negative_slope}}); }
Layer PReLU(const Shape& shared_axes) { return stock(__func__, {{"shared_axes", list(shared_axes)}}); }
Layer ELU(double alpha) { return stock(__func__, {{"alpha", alpha}}); }
Layer Softmax(const Sizes& axis) { return stock(__func__, {{"axis", sizes(axis)}}); }

Layer Add() { return stock(__func__); }
Layer Subtract() { return stock(__func__); }
Layer Multiply() { return stock(__func__); }
Layer Average() { return stock(__func__); }
Layer Maximum() { return stock(__func__); }
Layer Minimum() { return stock(__func__); }
Layer Concatenate(int axis) { return stock(__func__, {{"axis", axis}}); }
Layer Dot(const Sizes& axes, bool normalize) {
  return stock(__func__, {{"axes", sizes(axes)}, {"normalize", normalize}});
}

Layer Flatten() { return stock(__func__); }
Layer Reshape(const Shape& target_shape) { return stock(__func__, {{"target_shape", list(target_shape)}}); }
Layer Permute(const Shape& dims) { return stock(__func__, {{"dims", list(dims)}}); }
Layer RepeatVector(int64_t n) { return stock(__func__, {{"n", n}}); }
Layer ZeroPadding1D(const Sizes& padding) { return stock(__func__, {{"padding", sizes(padding)}}); }
Layer ZeroPadding2D(const Sizes& padding) { return stock(__func__, {{"padding", sizes(padding)}}); }
Layer ZeroPadding3D(const Sizes& padding) { return stock(__func__, {{"padding", sizes(padding)}}); }
Layer Cropping1D(const Sizes& cropping) { return stock(__func__, {{"cropping", sizes(cropping)}}); }
Layer Cropping2D(const Sizes& cropping) { return stock(__func__, {{"cropping", sizes(cropping)}}); }
Layer Cropping3D(const Sizes& cropping) { return stock(__func__, {{"cropping", sizes(cropping)}}); }
Layer UpSampling1D(int64_t size) { return stock(__func__, {{"size", size}}); }
Layer UpSampling2D(const Sizes& size, std::string_view interpolation) {
  return stock(__func__, {{"size", sizes(size)}, {"interpolation", text(interpolation)}});
}
Layer UpSampling3D(const Sizes& size) { return stock(__func__, {{"size", sizes(size)}}); }
Layer Resizing(int64_t height, int64_t width, std::string_view interpolation) {
  return stock(__func__, {{"height", height}, {"width", width}, {"interpolation", text(interpolation)}});
}

Layer SimpleRNN(const RecurrentOptions& o) { return recurrent(__func__, o); }
Layer GRU(const RecurrentOptions& o) { return recurrent(__func__, o); }
Layer LSTM(const RecurrentOptions& o) { return recurrent(__func__, o); }

Layer Bidirectional(const Layer& layer, std::string_view merge_mode) {
  const Layer::State& given = *layer.state();
  if (!given.layer->kind || !given.layer->kind->parameters.starts_with("sequences") ||
      !given.children.empty()) {
    fail("Bidirectional takes a recurrent layer, not {}", given.layer->class_name);
  }
  const Layer wrapper = stock(__func__, {{"merge_mode", text(merge_mode)}});
  for (const bool backward : {false, true}) {
    Datum::Dict config = *given.layer->config.as<Datum::Dict>();
    config["go_backwards"] = (*given.layer)["go_backwards"].flag() != backward;
    const std::string way = backward ? "backward_" : "forward_";
    wrap(wrapper, way + "layer",
         stock(given.layer->class_name, config, way + given.layer->name, given.initializers));
  }
  return wrapper;
}

Layer TimeDistributed(const Layer& layer) {
  const Layer wrapper = stock(__func__);
  wrap(wrapper, "layer", layer);
  return wrapper;
}

Layer MultiHeadAttention(const MultiHeadAttentionOptions& o) {
  return with_kernel(__func__, o,
                     {{"num_heads", o.num_heads},
                      {"key_dim", o.key_dim},
                      {"value_dim", optional(o.value_dim)},
                      {"use_bias", o.use_bias},
                      {"output_shape", sizes(o.output_shape)},
                      {"attention_axes", sizes(o.attention_axes)}});
}
Layer Attention(bool use_scale) { return stock(__func__, {{"use_scale", use_scale}}); }
Layer AdditiveAttention(bool use_scale) {
  return stock(__func__, {{"use_scale", use_scale}}, {}, {{"scale", GlorotUniform()}});
}

Layer from_config(std::string_view class_name, std::string_view config) {
  const Datum parsed = frontend::keras::parse_json(config, "the configuration");
  const core::Setting settings("config", parsed);
  if (!settings.is<Datum::Dict>()) settings.reject("a JSON object");
  return stock(class_name, *parsed.as<Datum::Dict>(), settings["name"].text(""));
}

Layer Custom(const Model& function, const std::vector<CustomWeight>& weights, std::string_view class_name) {
  const auto state = make_state(class_name);
  state->layer->replacement = frontend::ModelReplacement{function.definition(), function.source()};
  for (const CustomWeight& weight : weights) {
    const std::string name = fmt::format("weight_{}", state->layer->weights.size());
    state->layer->weights.push_back(
        {name, "", true, ir::input(name, {DType::Float32, ir::to_dims(weight.shape)})});
    state->initializers[name] = weight.initializer;
  }
  return Layer(state);
}

}  // namespace gingham::layers
