#pragma once

#include <gingham/export.h>

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace gingham {

enum class DType : uint8_t {
  Bool,  ///< One byte, 0 or 1.
  Int4,  ///< Two to a byte, the first in the low half; so is UInt4.
  UInt4,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Index,  ///< A size or a position inside the compiler. No tensor has this type.
};

/// NumPy's name: "float32", "uint8", "bool".
GINGHAM_API std::string_view name(DType dtype);
GINGHAM_API int bits(DType dtype);
constexpr bool is_float(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
/// Whether the type has negative values.
GINGHAM_API bool is_signed(DType dtype);

template <typename T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "a tensor holds numbers or truth values");
  constexpr bool sign = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  if (sizeof(T) == 1) return sign ? DType::Int8 : DType::UInt8;
  if (sizeof(T) == 2) return sign ? DType::Int16 : DType::UInt16;
  if (sizeof(T) == 4) return sign ? DType::Int32 : DType::UInt32;
  return sign ? DType::Int64 : DType::UInt64;
}

}  // namespace gingham
