#pragma once

#include <gingham/dtype.h>

#include <optional>
#include <string>

namespace gingham::frontend::onnx {

/// The type that a number of TensorProto.DataType stands for, if Gingham has it.
std::optional<DType> dtype_for(int64_t code);
/// The inverse of dtype_for().
int64_t type_code(DType dtype);
std::string type_name(int64_t code);

}  // namespace gingham::frontend::onnx
