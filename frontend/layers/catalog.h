#pragma once

#include "frontend/layers/call.h"

namespace gingham::frontend::layers {

/// Every stock layer and every operation, by Keras's name for its class.
const std::vector<Kind>& catalog();

/// Null if there is none. A layer and an operation may share a name.
const Kind* find_kind(std::string_view name, bool operation = false);

/// Whether a Python module is a part of Keras or TensorFlow.
bool is_stock_module(std::string_view module);

/// Makes `layer` one of this kind, with places for the weights that its configuration calls for.
void set_kind(Layer& layer, const Kind& kind);

/// Collects the kinds while the catalog is built.
class Kinds {
 public:
  void add(Kind kind);
  /// Adds a kind for 1, 2 and 3 spatial axes, with the number in place of the "#" in its name.
  void add_ranks(const Kind& kind);
  void add_operation(std::string_view name, std::string_view parameters, std::function<Outputs(Call&)> lower,
                     std::string_view ignored = {});

  std::vector<Kind> all;
};

// Each of these adds the kinds of one source file.
void add_activations(Kinds& kinds);
void add_attention(Kinds& kinds);
void add_audio(Kinds& kinds);
void add_convolution(Kinds& kinds);
void add_core(Kinds& kinds);
void add_encoding(Kinds& kinds);
void add_expression(Kinds& kinds);
void add_images(Kinds& kinds);
void add_math_operations(Kinds& kinds);
void add_merging(Kinds& kinds);
void add_noise(Kinds& kinds);
void add_normalization(Kinds& kinds);
void add_pooling(Kinds& kinds);
void add_recurrent(Kinds& kinds);
void add_reshaping(Kinds& kinds);
void add_shape_operations(Kinds& kinds);

}  // namespace gingham::frontend::layers
