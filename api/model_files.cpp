#include "api/model_files.h"

#include "api/replacement.h"
#include "frontend/layers/network.h"
#include "frontend/onnx/file.h"

namespace gingham {
namespace {

void add_files(const frontend::Model& model, MappedFiles& files) {
  if (model.onnx) {
    files.add(model.onnx->bytes.bytes);
    for (const auto& [location, data] : model.onnx->external) files.add(data.bytes);
  } else if (model.layers) {
    frontend::layers::Layer root = *model.layers->root;
    for (const frontend::layers::Layer* layer : all_layers(root)) {
      if (const auto* replacement = layer->replacement.target<ModelReplacement>())
        add_files(replacement->model.definition(), files);
      for (const frontend::layers::Weight& weight : layer->weights) {
        if (const auto* stored = weight.value ? weight.value.as<ir::Constant>() : nullptr)
          files.add(stored->tensor.bytes());
      }
    }
  }
}

}  // namespace

MappedFiles files_of(const frontend::Model& model) {
  MappedFiles files;
  add_files(model, files);
  return files;
}

}  // namespace gingham
