#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gingham::devices::vulkan {

/// A compute shader as SPIR-V 1.3 for Vulkan 1.1, through the kernel cache. Throws a DeviceError with the
/// compiler's log.
std::vector<uint32_t> to_spirv(const std::string& glsl);

}  // namespace gingham::devices::vulkan
