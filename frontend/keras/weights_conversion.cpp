#include "frontend/keras/weights_conversion.h"

#include <algorithm>

#include "frontend/layers/call.h"
#include "ir/transforms/fold.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

using ir::Value;
using layers::Datum;
using layers::Layer;
using layers::Weight;

/// The stock layers of a model whose class has `part` in its name.
std::vector<Layer*> layers_with(Layer& model, std::string_view part) {
  std::vector<Layer*> found = all_layers(model);
  std::erase_if(found, [&](const Layer* layer) {
    return !layer->kind || layer->kind->operation || !contains(layer->kind->name, part);
  });
  return found;
}

/// A weight must be a constant, so a value that rearranges one is computed now.
Value computed(const Value& value) {
  Tensor tensor(value.dtype(), ir::fixed(value.shape()));
  ir::fold_into(value, value.dtype(), 0, tensor.mutable_bytes());
  return ir::constant(tensor);
}

void require_rank(const Layer& layer, const Weight& weight, int rank) {
  ops::require_rank(weight.value, rank, fmt::format("the {} of layer '{}'", weight.name, layer.name));
}

int spatial_rank(const Layer& layer) { return layer.kind->name[layer.kind->name.find_first_of("123")] - '0'; }

bool is_kernel(const Weight& weight) { return weight.name.ends_with("kernel"); }

/// For each gate in the order of Keras 2, its place in Keras 1, which stores an LSTM's as i, c, f, o.
std::vector<int> gate_places(const Layer& layer) {
  return layer.kind->name == "GRU" ? std::vector{0, 1, 2} : std::vector{0, 2, 1, 3};
}

std::vector<Layer*> gated_layers(Layer& model) {
  std::vector<Layer*> gated = layers_with(model, "LSTM");
  append(gated, layers_with(model, "GRU"));
  return gated;
}

void join_gates(Layer& layer) {
  const std::vector<int> places = gate_places(layer);
  const size_t count = layer.weights.size() / places.size();
  for (size_t i = 0; i < count; ++i) {
    ir::Values parts;
    for (const int place : places) parts.push_back(layer.weights[place * count + i].value);
    layer.weights[i].value = computed(ops::concat(parts, -1));
  }
  layer.weights.resize(count);
}

void convert_keras_1_kernel(const Layer& layer, Weight& weight) {
  const int rank = spatial_rank(layer);
  // A 1-D kernel has two spatial axes too. Up to Keras 1.0 it was always in Theano's order.
  require_rank(layer, weight, std::max(rank, 2) + 2);
  Value kernel = weight.value;
  const bool theano_order =
      rank == 1 ? ir::fixed(kernel.shape()) !=
                      Shape{layer["kernel_size"].size(), 1, ir::fixed(kernel.dim(2)), layer["filters"].size()}
                : layer["data_format"].is("channels_first");
  if (theano_order) kernel = ops::move_axis(ops::move_axis(kernel, 1, -1), 0, -1);
  if (rank == 1) kernel = ops::squeeze(kernel, {1});
  if (layer.kind->name == "Conv2DTranspose") kernel = ops::move_axis(kernel, -1, -2);
  if (kernel != weight.value) weight.value = computed(kernel);
}

/// Theano's "same" pads by the window alone, where TensorFlow's also heeds the input's size and the stride.
void pad_as_theano(Layer& layer, bool pools) {
  if (!layer["padding"].is("same")) return;
  const int rank = spatial_rank(layer);
  const std::vector<int64_t> window = layer[pools ? "pool_size" : "kernel_size"].sizes(rank);
  const std::vector<int64_t> dilations = layer["dilation_rate"].sizes(rank, 1);
  Datum::List before;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t span = (window[axis] - 1) * dilations[axis] + 1;
    before.emplace_back(pools ? std::max<int64_t>(span - 1 - span % 2, 0) : span / 2);
  }
  (*layer.config.as<Datum::Dict>())["padding_before"] = before;
}

/// cuDNN stores each gate's matrix transposed, in the place of the one that is not.
Value from_cudnn_matrix(const Value& stored, int gates) {
  const ir::Expr rows = stored.dim(0), units = stored.dim(1) / gates;
  const Value by_gate = ops::transpose(ops::reshape(stored, {rows, gates, units}), {1, 0, 2});
  return computed(
      ops::reshape(ops::transpose(ops::reshape(by_gate, {gates, units, rows}), {2, 0, 1}), stored.shape()));
}

}  // namespace

void expect_separate_gates(Layer& model) {
  for (Layer* layer : gated_layers(model)) {
    if ((*layer)["consume_less"].is("gpu")) continue;
    const std::vector<Weight> of_one_gate = layer->weights;
    for (size_t i = 1; i < gate_places(*layer).size(); ++i) append(layer->weights, of_one_gate);
  }
}

void convert_keras_1_weights(Layer& model) {
  for (Layer* layer : layers_with(model, "Conv")) {
    for (Weight& weight : layer->weights) {
      if (is_kernel(weight)) convert_keras_1_kernel(*layer, weight);
    }
  }
  for (Layer* layer : gated_layers(model)) {
    if (!(*layer)["consume_less"].is("gpu")) join_gates(*layer);
  }
}

void convert_for_backend(Layer& model, Backend backend) {
  if (backend == Backend::TensorFlow) return;
  for (Layer* layer : layers_with(model, "Conv")) {
    if (backend == Backend::Unknown) {
      fail("layer '{}' ({}): the file does not tell whether its kernel is Theano's, which is flipped",
           layer->name, layer->class_name);
    }
    if (layer->kind->name != fmt::format("Conv{}D", spatial_rank(*layer)))
      fail("layer '{}' ({}): it is not supported with weights from Theano", layer->name, layer->class_name);
    Weight& kernel = layer->weights[0];
    require_rank(*layer, kernel, spatial_rank(*layer) + 2);
    Value flipped = kernel.value;
    for (int axis = 0; axis < spatial_rank(*layer); ++axis) flipped = ops::flip(flipped, axis);
    kernel.value = computed(flipped);
    pad_as_theano(*layer, false);
  }
  if (backend == Backend::Unknown) return;
  for (Layer* layer : layers_with(model, "Pooling")) pad_as_theano(*layer, true);
}

void convert_cudnn_weights(Layer& model) {
  for (Layer* layer : gated_layers(model)) {
    // Only cuDNN has two sets of biases in one row.
    const int gates = static_cast<int>(gate_places(*layer).size());
    std::vector<Weight>& weights = layer->weights;
    if (weights.size() != 3 || weights[0].value.rank() != 2 || weights[1].value.rank() != 2 ||
        !ops::same_shape(weights[2].value.shape(), {weights[1].value.dim(1) * 2}))
      continue;
    for (const int i : {0, 1}) weights[i].value = from_cudnn_matrix(weights[i].value, gates);
    const Value both = ops::reshape(weights[2].value, {2, weights[1].value.dim(1)});
    weights[2].value = computed(gates == 3 ? both : ops::add(ops::take(both, 0, 0), ops::take(both, 0, 1)));
  }
}

}  // namespace gingham::frontend::keras
