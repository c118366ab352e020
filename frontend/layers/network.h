#pragma once

#include "frontend/layers/datum.h"
#include "frontend/layers/replacement.h"
#include "frontend/model.h"

// A model as Keras sees it: layers with their configurations and weights, and the calls that join them. The
// Keras reader and the C++ layers both build one.

namespace gingham::frontend::layers {

struct Kind;
struct Network;

/// The Keras release whose arithmetic a network follows: one configuration means different things in
/// different releases. The default is the newest.
struct Release {
  std::array<int, 3> number{3, 999, 0};
  /// Keras 2 as it was before it became part of TensorFlow.
  bool standalone = false;
  /// From 3.8, a MultiHeadAttention takes the masks off its inputs, for whatever reads them later too.
  bool attention_strips_masks = false;

  bool since(int major, int minor = 0, int patch = 0) const {
    return number >= std::array{major, minor, patch};
  }
};

struct Weight {
  std::string name;
  /// The sublayer that holds it in Keras, if one does: "cell", "query_dense".
  std::string holder;
  bool trainable = true;
  /// A Constant. If the weight has no value yet, the layer's first call sets an Input of the shape that it
  /// needs.
  ir::Value value;
  /// Its unique name in the model, such as "encoder/dense/kernel". make_model() sets it.
  std::string path;
};

struct Layer {
  struct Child {
    /// The Python attribute that holds it.
    std::string attribute;
    std::shared_ptr<Layer> layer;
    /// The attribute is a list of layers.
    bool listed = false;
  };

  std::string name;
  /// The class's name as the file spells it.
  std::string class_name;
  Datum config = Datum::Dict{};

  /// The first of these three that is set defines what the layer computes.
  Replacement replacement;
  std::shared_ptr<Network> network;
  const Kind* kind = nullptr;

  /// Trainable ones first.
  std::vector<Weight> weights;
  /// What it wraps, or the layers of its network.
  std::vector<Child> children;

  /// The number of calls and the depth of nesting, with all inner layers expanded; see check_nesting().
  int64_t calls = 1;
  int depth = 0;

  Setting operator[](std::string_view key) const { return Setting("config", config)[key]; }
  bool trainable() const { return (*this)["trainable"].flag(true); }
};

/// One call of a layer. A model's input is a node without a layer.
struct Node {
  std::shared_ptr<Layer> layer;
  /// The positional arguments as a list, and the keyword arguments as a dictionary.
  Datum arguments = Datum::List{}, keywords = Datum::Dict{};
  /// The shape that Keras saw for the first output, if the file tells; -1 for a free size.
  Shape recorded_shape;
};

struct Network {
  /// The first nodes, one for each of these, are the network's inputs.
  std::vector<TensorInfo> inputs;
  /// After the inputs come the calls that the outputs need, in depth-first post-order.
  std::vector<Node> nodes;
  std::vector<Link> outputs;
  std::vector<std::string> output_names;
};

/// All that a model of layers is made from.
struct Definition {
  std::shared_ptr<const Layer> root;
  Release release;
};

/// Keras's rule, by which Conv2DTranspose is conv2d_transpose and PReLU p_re_lu.
std::string snake_case(std::string_view name);

/// The tensors that a call takes, in Keras's order.
std::vector<Link> links_of(const Node& node);

/// Each call's distance from the outputs, by which Keras orders calls and layers. `met` receives the calls in
/// the order that breaks ties between equal depths.
std::vector<int> depths(const Network& network, std::vector<int>* met = nullptr);

/// Sets `calls` and `depth` of a layer that has been read completely, and throws an Error if either is too
/// large: with shared layers, a small file can nest more calls than could be lowered. `replacement` is the
/// model that replaces the layer, if any.
void check_nesting(Layer& layer, const Layer* replacement = nullptr);

/// `layer` and all inside it, parents first, each once.
std::vector<Layer*> all_layers(Layer& layer);

/// A copy of `root` and all layers inside it, which later changes of their weights do not reach.
std::shared_ptr<Layer> deep_copy(const std::shared_ptr<Layer>& root);

}  // namespace gingham::frontend::layers
