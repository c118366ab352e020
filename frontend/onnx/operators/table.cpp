#include "frontend/onnx/operators/table.h"

namespace gingham::frontend::onnx {

const Table& operators() {
  static const Table all = [] {
    Table table;
    for (const auto family :
         {attention_operators, control_operators, elementwise_operators, host_operators, indexing_operators,
          linear_operators, norm_operators, packing_operators, quantized_operators, random_operators,
          recurrent_operators, reduction_operators, sampling_operators, sequence_operators, shape_operators,
          signal_operators, state_operators, window_operators}) {
      table.merge(family());
    }
    return table;
  }();
  return all;
}

}  // namespace gingham::frontend::onnx
