#pragma once

#include <cstdint>
#include <filesystem>

namespace gingham::devices::opencl {

/// PoCL never empties its cache, and ends the process when it loads a damaged file. This removes the programs
/// with a file that is empty or was changed after PoCL had written it, and then those used longest ago until
/// about `bytes` remain.
void tidy_pocl_cache(const std::filesystem::path& folder, int64_t bytes);

}  // namespace gingham::devices::opencl
