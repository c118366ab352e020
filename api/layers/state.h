#pragma once

#include <gingham/layers.h>

#include "frontend/layers/network.h"

namespace gingham::layers {

/// A call of a layer, or an input.
struct Call {
  /// Null for an input.
  std::shared_ptr<Layer::State> layer;
  TensorInfo input;
  /// Its links are positions in `operands`.
  frontend::layers::Node node;
  Symbols operands;
};

struct Symbol::State {
  std::shared_ptr<const Call> call;
  int output = 0;
  /// The call lowered over symbolic sizes, which gives its type and shape.
  frontend::layers::MaskedTensor tensor;
};

/// Until a weight is drawn or set, its value is an Input node of its shape.
struct Layer::State {
  std::shared_ptr<frontend::layers::Layer> layer;
  bool named = false;
  /// By the weights' names, where they are not Keras's usual ones.
  std::map<std::string, Initializer> initializers;
  /// Those of `layer->children`.
  std::vector<std::shared_ptr<State>> children;
  /// The seed of the network that the layer was last added to, and the position of its first weight in that
  /// network.
  uint64_t seed = 0, first_place = 0;

  // Only a network has the following.
  Symbols inputs, outputs;
  /// A line of the summary: a child's name in this network (another network may have renamed it since), and
  /// the shape of its first output.
  struct Row {
    std::string name;
    Shape shape;
  };
  std::vector<Row> rows;
};

/// A layer with no computation yet. Without a name, it is called after its class.
std::shared_ptr<Layer::State> make_state(std::string_view class_name, const std::string& name = {});

/// `state` and all inside it, parents first, each once.
std::vector<Layer::State*> all_states(Layer::State& state);

/// A call's node with what `operand` gives in place of each link.
frontend::layers::Node relinked(const frontend::layers::Node& node,
                                const std::function<frontend::layers::Datum(int)>& operand);

/// Gives a network its nodes and its layers, from its inputs and outputs.
void connect(Layer::State& network);

/// Draws a weight's initial values.
Tensor draw_weight(const Layer::State& owner, const frontend::layers::Weight& weight, uint64_t seed);

}  // namespace gingham::layers
