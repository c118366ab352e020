#include "frontend/onnx/types.h"

#include <array>

#include "support/containers.h"

namespace gingham::frontend::onnx {
namespace {

constexpr std::array<std::string_view, 29> kNames{
    "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

}  // namespace

std::string type_name(int64_t code) {
  return code >= 0 && code < kNames.size() ? std::string(kNames[code]) : "number " + std::to_string(code);
}

int64_t type_code(DType dtype) { return index_in(kNames, name(dtype)); }

std::optional<DType> dtype_for(int64_t code) {
  for (int i = 0; i < static_cast<int>(DType::Index); ++i) {
    if (name(static_cast<DType>(i)) == type_name(code)) return static_cast<DType>(i);
  }
  return {};
}

}  // namespace gingham::frontend::onnx
