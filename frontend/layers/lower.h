#pragma once

#include "frontend/layers/network.h"

// Turns a network of layers into a tensor graph.

namespace gingham::frontend::layers {

/// What a call inherits from the calls around it.
struct Scope {
  ir::Trace& trace;
  Release release;
  /// Identifies this call within the model.
  std::string path;
  bool training = false;
  /// The path of each stateful layer's first call, which names the state that all its calls share.
  std::shared_ptr<std::map<const Layer*, std::string>> first_calls =
      std::make_shared<std::map<const Layer*, std::string>>();
};

/// Lowers a call whose tensors are MaskedTensors. Its errors name the layer.
std::vector<MaskedTensor> lower_call(const Node& node, const Scope& scope);

/// Makes the model of a layer that has a network and all its weights. Throws those errors of lowering that
/// can be found without real inputs.
Model make_model(const std::shared_ptr<Layer>& root, const Release& release);

}  // namespace gingham::frontend::layers
