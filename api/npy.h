#pragma once

#include <gingham/tensor.h>

namespace gingham {

/// The array in the bytes of a .npy file, copied into row-major order and this machine's byte order.
Tensor decode_npy(std::span<const std::byte> bytes);

std::string encode_npy(const Tensor& tensor);

}  // namespace gingham
