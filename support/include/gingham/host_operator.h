#pragma once

#include <gingham/tensor.h>

#include <functional>
#include <map>
#include <variant>

namespace gingham {

/// A node's attributes by name. Numbers come as tensors: int64 or float32, a scalar or a vector.
using OperatorAttributes = std::map<std::string, std::variant<Tensor, std::string, std::vector<std::string>>>;

/// An ONNX operator of the user's own, which runs on the CPU. It gets one tensor for each of the node's
/// inputs, an empty one where an input is omitted, and returns one for each output, of any type and shape.
using HostOperator = std::function<std::vector<Tensor>(std::span<const Tensor>, const OperatorAttributes&)>;

/// By "domain.Name", or by the name alone in the default domain. They go before Gingham's own operators.
using HostOperators = std::map<std::string, HostOperator>;

}  // namespace gingham
