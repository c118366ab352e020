#pragma once

#include <gingham/io.h>

namespace gingham::io {

/// The array in the bytes of a .npy file, copied into row-major order and this machine's byte order.
Tensor decode_npy(std::span<const std::byte> bytes);

std::string encode_npy(const Tensor& tensor);

/// The arrays in the bytes of a .npz file, in its order.
std::vector<NamedTensor> decode_npz(std::span<const std::byte> bytes);

std::string encode_npz(const std::vector<NamedTensor>& tensors);

}  // namespace gingham::io
