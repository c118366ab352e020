#include "frontend/weight_files.h"

#include "frontend/layers/network.h"
#include "frontend/model_replacement.h"
#include "frontend/onnx/file.h"

namespace gingham::frontend {
namespace {

void add_files(const Model& model, MappedFiles& files) {
  if (model.onnx) {
    files.add(model.onnx->bytes.bytes);
    for (const auto& [location, data] : model.onnx->external) files.add(data.bytes);
  } else if (model.layers) {
    layers::Layer root = *model.layers->root;
    for (const layers::Layer* layer : all_layers(root)) {
      if (const auto* replacement = layer->replacement.target<ModelReplacement>())
        add_files(replacement->model, files);
      for (const layers::Weight& weight : layer->weights) {
        if (const auto* stored = weight.value ? weight.value.as<ir::Constant>() : nullptr)
          files.add(stored->tensor.bytes());
      }
    }
  }
}

}  // namespace

MappedFiles files_of(const Model& model) {
  MappedFiles files;
  add_files(model, files);
  return files;
}

Model watching_its_files(Model model) {
  model.lower = [files = files_of(model), lower = std::move(model.lower)](ir::Trace& trace) {
    return files.while_unchanged([&] { return lower(trace); });
  };
  return model;
}

}  // namespace gingham::frontend
