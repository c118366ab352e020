#include "frontend/model_replacement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/ops/elementwise.h"
#include "frontend/shape_inference.h"
#include "support/containers.h"
#include "support/error_context.h"

namespace gingham::frontend {

ir::Values ModelReplacement::operator()(const ir::Values& inputs, const ir::Values& weights) const {
  return naming(source, [&] {
    const std::vector<TensorInfo>& wanted = model.info.inputs;
    ir::Values given = inputs;
    append(given, weights);
    if (given.size() != wanted.size()) {
      std::vector<std::string> shapes;
      for (const ir::Value& value : given) shapes.push_back(to_string(declared_shape(value)));
      fail("the replacement takes {} tensors, but the layer has {} inputs and {} weights ({})", wanted.size(),
           inputs.size(), weights.size(), fmt::join(shapes, ", "));
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() != DType::Float64) given[i] = ops::cast(given[i], wanted[i].dtype);
    }
    ir::Trace trace(given, std::vector<Tensor>(given.size()));
    ir::Values outputs = model.lower(trace);
    if (!trace.states().empty()) fail("a replacement cannot keep state or draw random numbers");
    return outputs;
  });
}

}  // namespace gingham::frontend
