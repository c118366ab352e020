#pragma once

#include <gingham/io.h>

namespace gingham {

/// The arrays in the bytes of a .npz file, in its order.
std::vector<NamedTensor> decode_npz(std::span<const std::byte> bytes);

std::string encode_npz(const std::vector<NamedTensor>& tensors);

}  // namespace gingham
