#pragma once

#include <gingham/model.h>

// How layers are joined into networks. <gingham/layers.h> has the layers themselves.

namespace gingham::layers {

/// Stands for a tensor while a network is built.
class GINGHAM_API Symbol {
 public:
  struct State;
  explicit Symbol(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// With the batch first, and -1 for a free size.
  Shape shape() const;
  DType dtype() const;
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

using Symbols = std::vector<Symbol>;

struct InputOptions {
  DType dtype = DType::Float32;
  /// A stateful layer needs it to be fixed.
  int64_t batch_size = -1;
  std::string name;
};

/// `shape` leaves out the batch, and has -1 for a free size.
GINGHAM_API Symbol Input(const Shape& shape, const InputOptions& options = {});

/// Keras's keywords of a call.
struct CallOptions {
  Symbols initial_state;
  std::optional<Symbol> mask, attention_mask;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  bool training = false;
};

/// A layer and its weights. Copies are the same layer, and so share the weights. A layer learns their shapes
/// when it is first called. A call that does not fit throws an Error, and changes nothing.
class GINGHAM_API Layer {
 public:
  struct State;
  explicit Layer(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// The first output.
  Symbol operator()(const Symbol& input, const CallOptions& options = {}) const {
    return call({input}, options)[0];
  }
  Symbol operator()(const Symbols& inputs, const CallOptions& options = {}) const {
    return call(inputs, options)[0];
  }
  /// All outputs.
  Symbols call(const Symbols& inputs, const CallOptions& options = {}) const;

  /// In Keras's order and layouts. Weights that have no value yet are drawn now.
  std::vector<Tensor> get_weights() const;
  /// Changes all or, if one does not fit, none.
  void set_weights(const std::vector<Tensor>& weights) const;
  int64_t count_params() const;

  const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

struct NetworkOptions {
  std::string name;
  /// With the place of a weight in the network, it decides the weight's first values.
  uint64_t seed = 0;
};

/// Layers joined from inputs to outputs. It is a layer itself, and can be called inside another network.
class GINGHAM_API Functional : public Layer {
 public:
  Functional(const Symbols& inputs, const Symbols& outputs, const NetworkOptions& options = {});
  Functional(const Symbol& input, const Symbol& output, const NetworkOptions& options = {})
      : Functional(Symbols{input}, Symbols{output}, options) {}

  /// A layer without a name is called after its class: "dense", "dense_1".
  Layer get_layer(std::string_view name) const;
  /// A table of the layers, their output shapes and their numbers of parameters.
  std::string summary() const;

  /// Reads what Keras saved for the same architecture: `.weights.h5`, `.h5`, `.keras` or an index of shards.
  /// Changes all weights or, on an Error, none.
  void load_weights(const std::filesystem::path& path) const;

  /// The network with the weights that it has now, to run in a Session.
  Model model() const;
  operator Model() const { return model(); }
};

/// A stack of layers on one input.
class GINGHAM_API Sequential : public Functional {
 public:
  explicit Sequential(const Symbol& input, const std::vector<Layer>& layers = {},
                      const NetworkOptions& options = {});
  template <typename... Rest>
  Sequential(const Symbol& input, const Layer& first, const Rest&... rest)
      : Sequential(input, std::vector<Layer>{first, rest...}) {}

  Sequential& add(const Layer& layer);
};

}  // namespace gingham::layers
