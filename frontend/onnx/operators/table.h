#pragma once

#include "frontend/onnx/call.h"

namespace gingham::frontend::onnx {

/// An operator's outputs in order. It may give more than the node has.
struct Results {
  Results(const Value& value) : items{value} {}
  Results(const Item& item) : items{item} {}
  Results(const Values& values) : items(values.begin(), values.end()) {}
  Results(Items all) : items(std::move(all)) {}

  Items items;
};

using Operator = std::function<Results(Call&)>;
using Table = std::map<std::string, Operator>;

/// Every operator, by Node::kind.
const Table& operators();

// The families, one to a file.
Table attention_operators();
Table control_operators();
Table elementwise_operators();
Table host_operators();
Table indexing_operators();
Table linear_operators();
Table norm_operators();
Table packing_operators();
Table quantized_operators();
Table random_operators();
Table recurrent_operators();
Table reduction_operators();
Table sampling_operators();
Table sequence_operators();
Table shape_operators();
Table signal_operators();
Table state_operators();
Table window_operators();

Results call_user(Call& call, const HostOperator& function);

}  // namespace gingham::frontend::onnx
