#include "support/numbers.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace gingham {
namespace {

struct Traits {
  std::string_view name;
  int bits;
  bool is_signed;
};

constexpr std::array<Traits, 16> kTraits{{
    {"bool", 8, false},
    {"int4", 4, true},
    {"uint4", 4, false},
    {"int8", 8, true},
    {"uint8", 8, false},
    {"int16", 16, true},
    {"uint16", 16, false},
    {"int32", 32, true},
    {"uint32", 32, false},
    {"int64", 64, true},
    {"uint64", 64, false},
    {"float16", 16, true},
    {"bfloat16", 16, true},
    {"float32", 32, true},
    {"float64", 64, true},
    {"index", 64, true},
}};

}  // namespace

std::string_view name(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).name; }
int bits(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).bits; }
bool is_signed(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).is_signed; }

int64_t wrap_integer(DType dtype, int64_t value) {
  if (dtype == DType::Bool) return value != 0;
  const int spare = 64 - bits(dtype);
  const uint64_t shifted = static_cast<uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<int64_t>(shifted) >> spare : static_cast<int64_t>(shifted >> spare);
}

int64_t truncate_real(DType dtype, double value) {
  if (dtype == DType::Bool) return value != 0;
  if (std::isnan(value)) return 0;
  if (dtype == DType::UInt64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  if (value >= 0x1p63) return wrap_integer(dtype, std::numeric_limits<int64_t>::max());
  return wrap_integer(dtype, static_cast<int64_t>(std::fmax(value, -0x1p63)));
}

double round_real(DType dtype, double value) {
  if (dtype == DType::Float64) return value;
  return dtype == DType::Float32 ? static_cast<float>(value)
                                 : decode_16_bits(dtype, encode_16_bits(dtype, value));
}

uint16_t encode_16_bits(DType dtype, double value) {
  if (dtype == DType::Float16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  if (std::isnan(value)) return 0x7fc0;
  const auto pattern = std::bit_cast<uint32_t>(static_cast<float>(value));
  return (pattern + 0x7fff + (pattern >> 16 & 1)) >> 16;
}

float decode_16_bits(DType dtype, uint16_t pattern) {
  if (dtype == DType::Float16) return std::bit_cast<_Float16>(pattern);
  return std::bit_cast<float>(uint32_t{pattern} << 16);
}

}  // namespace gingham
