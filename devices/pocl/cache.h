#pragma once

#include <chrono>
#include <mutex>

#include "devices/kernel_cache.h"

// PoCL never empties its cache, and ends the process when it loads a damaged file from it.

namespace gingham::devices::opencl {

/// The folder of that cache. Any thread may use this.
class PoclCache {
 public:
  /// Removes the temporary files that earlier processes have left.
  explicit PoclCache(std::filesystem::path folder, int64_t limit = KernelCache::kLimitBytes);

  const std::filesystem::path& folder() const { return folder_; }

  /// To be called before PoCL may write there, or read files that have no checksum. Makes the folder if it is
  /// gone. At most once a minute, it also removes the programs with a file that is empty or was changed after
  /// PoCL had written it, and then those used longest ago, down to the limit.
  void maintain();

 private:
  std::filesystem::path folder_;
  int64_t limit_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_scan_;
};

/// Protects against damage to what PoCL has cached for a program of one kernel. PoCL's folder for a program
/// depends on its source, so the kernel keeps its previous name while the files match their checksum, and
/// otherwise gets a new name, which makes PoCL compile into another folder. Nothing is removed, since another
/// process may be using it.
class PoclChecksum {
 public:
  /// `program` is a hash of the source and the device.
  PoclChecksum(PoclCache& cache, Hash program);

  const std::string& kernel_name() const { return kernel_name_; }
  /// Whether the machine code, which PoCL makes at the first launch, is covered too.
  bool complete() const { return complete_; }
  PoclCache& cache() const { return cache_; }

  /// Records the checksum of what PoCL has written. Call it after the build and after the first launch.
  void update();

 private:
  /// Reads the program's files, and gives the text that is stored for them.
  std::string examine();

  PoclCache& cache_;
  KernelCache checksums_;
  Hash program_;
  std::string kernel_name_;
  /// Within the cache. Absent until it is looked for, and empty if PoCL keeps nothing that we know.
  std::optional<std::filesystem::path> folder_;
  bool complete_ = false;
};

}  // namespace gingham::devices::opencl
