#pragma once

#include <gingham/signature.h>

#include <map>

#include "ir/carry.h"
#include "ir/trace.h"

namespace gingham::frontend {

namespace onnx {
struct File;
}
namespace layers {
struct Definition;
}
namespace tile {
struct Function;
}

struct NamedWeight {
  std::string name;
  Tensor tensor;
  /// The model itself declares it a parameter, so that every session may change it.
  bool is_parameter = false;
};

/// What every importer produces.
struct Model {
  ModelInfo info;
  /// Gets inputs that fit `info.inputs`. Its errors name the layer at fault; the caller adds the file's name.
  ir::Lowering lower;
  /// The weights that `lower` reads through Trace::weight().
  std::vector<NamedWeight> weights;

  /// What the importer read, which is what a `.gingham` file stores: one of these.
  std::shared_ptr<const onnx::File> onnx;
  std::shared_ptr<const layers::Definition> layers;
  std::shared_ptr<const tile::Function> tile;
  /// The tuned schedules that came with it, as text.
  std::string tuned;

  /// If some outputs are carried into inputs, `info` lacks both, and only `whole`, which has them, can be
  /// lowered.
  std::map<std::string, std::string> carried_names;
  std::vector<ir::Carry> carries;
  std::shared_ptr<const Model> whole;

  /// Makes the model anew with some of `weights` replaced by tensors of the same types and shapes.
  std::function<Model(const std::map<std::string, Tensor>&)> with_weights;
};

}  // namespace gingham::frontend
