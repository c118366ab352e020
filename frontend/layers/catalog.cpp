#include "frontend/layers/catalog.h"

namespace gingham::frontend::layers {

const std::vector<Kind>& catalog() {
  static const std::vector<Kind> all = [] {
    Kinds kinds;
    for (const auto add :
         {add_activations, add_attention, add_audio, add_convolution, add_core, add_encoding, add_expression,
          add_images, add_math_operations, add_merging, add_noise, add_normalization, add_pooling,
          add_recurrent, add_reshaping, add_shape_operations}) {
      add(kinds);
    }
    return std::move(kinds.all);
  }();
  return all;
}

const Kind* find_kind(std::string_view name, bool operation) {
  for (const Kind& kind : catalog()) {
    if (kind.name == name && kind.operation == operation) return &kind;
  }
  return nullptr;
}

bool is_stock_module(std::string_view module) {
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "keras" || package == "tf_keras" || package == "tensorflow";
}

void set_kind(Layer& layer, const Kind& kind) {
  layer.kind = &kind;
  if (kind.weights) layer.weights = kind.weights(layer);
}

void Kinds::add(Kind kind) { all.push_back(std::move(kind)); }

void Kinds::add_ranks(const Kind& kind) {
  for (const char rank : {'1', '2', '3'}) {
    add(kind);
    all.back().name[kind.name.find('#')] = rank;
  }
}

void Kinds::add_operation(std::string_view name, std::string_view parameters,
                          std::function<Outputs(Call&)> lower, std::string_view ignored) {
  add({std::string(name), std::move(lower), nullptr, Masks::Dropped, ignored, parameters, true});
}

}  // namespace gingham::frontend::layers
