#pragma once

#include <gingham/dtype.h>

#include <cstddef>
#include <span>

namespace gingham {

/// Writes each value as a Float16 or a BFloat16, with the processor's own conversion where it has one.
void encode_16_bits(DType dtype, std::span<const float> values, std::byte* out);

}  // namespace gingham
