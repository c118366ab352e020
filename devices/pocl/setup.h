#pragma once

#include <filesystem>

#include "devices/opencl/cl.h"
#include "support/os/system.h"

// What PoCL needs of the whole process.

namespace gingham::devices::opencl {

/// Until destroyed, sets the variables that PoCL reads when it is first asked for devices.
class PoclSettings {
 public:
  PoclSettings();

  /// Empty if the user has named the folder, which is then the user's to look after.
  const std::filesystem::path& cache_folder() const { return cache_folder_; }

 private:
  std::filesystem::path cache_folder_;
  std::optional<EnvironmentDefault> threads_, affinity_, kinds_, cache_;
};

/// Takes PoCL's single-threaded device out of the list, unless it is the only one.
std::optional<cl::Device> take_serial_device(std::vector<cl::Device>& devices);

/// The context for new programs. PoCL spends most of a second on a context's first compilation, so all share
/// one.
cl::Context pocl_context(const cl::Device& device);

/// Counts the bytes of source built in that context. A context leaks memory for each of its programs, so it
/// is replaced after very many.
void count_pocl_source(size_t bytes);

}  // namespace gingham::devices::opencl
