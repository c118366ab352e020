#include "frontend/shape_inference.h"

#include "ir/build.h"
#include "ir/index/symbols.h"

namespace gingham::frontend {

ir::Value placeholder(const TensorInfo& input, const std::function<ir::Expr(size_t axis)>& free_size) {
  ir::Dims dims;
  for (const int64_t size : *input.shape) dims.push_back(size >= 0 ? size : free_size(dims.size()));
  return ir::input(input.name, {input.dtype, dims});
}

Shape declared_shape(const ir::Value& value) {
  Shape shape;
  for (const ir::Expr& size : value.shape()) shape.push_back(size.as_integer().value_or(-1));
  return shape;
}

void infer_outputs(Model& model) {
  bool sizes_known = true;
  for (const TensorInfo& input : model.info.inputs) {
    if (!input.shape) return;
    for (size_t axis = 1; axis < input.shape->size(); ++axis) sizes_known &= (*input.shape)[axis] >= 0;
  }
  // Each symbol needs an example value, which decides the branches that lowering takes. A model may regroup
  // its batch, so an error counts only if it occurs both for a round batch and for a single item.
  for (const int64_t batch : {240, 1}) {
    const auto symbols = std::make_shared<ir::Symbols>();
    ir::Values inputs;
    for (const TensorInfo& input : model.info.inputs)
      inputs.push_back(
          placeholder(input, [&](size_t axis) { return symbols->add(axis == 0 ? batch : 512, 1); }));
    ShapeTrace trace(inputs);
    try {
      for (size_t i = 0; const ir::Value& output : model.lower(trace)) {
        model.info.outputs[i].dtype = output.dtype();
        model.info.outputs[i++].shape = declared_shape(output);
      }
      return;
    } catch (const Error&) {
      if (batch == 1 && sizes_known) throw;
    }
  }
}

}  // namespace gingham::frontend
