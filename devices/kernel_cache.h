#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "support/hash.h"
#include "support/os/files.h"

namespace gingham::devices {

/// Checksummed entries on disk, shared safely between processes and threads. A cache that is damaged, full or
/// read-only only misses.
class KernelCache {
 public:
  static constexpr int64_t kLimitBytes = int64_t{512} << 20;

  /// `scope` is whatever else the entries depend on, such as the driver's version.
  explicit KernelCache(std::string_view scope, int64_t limit = kLimitBytes,
                       std::filesystem::path folder = cache_folder() / "kernels");

  std::optional<std::string> load(Hash key) const;
  void store(Hash key, std::string_view content) const;

  /// Removes the entries that were used longest ago, of any scope, until at most `bytes` remain. store() does
  /// so now and then.
  void trim(int64_t bytes) const;

 private:
  std::filesystem::path folder_;
  Hash scope_;
  int64_t limit_;
};

/// A file or a folder in a cache.
struct CacheEntry {
  std::filesystem::path path;
  std::filesystem::file_time_type used;
  int64_t bytes = 0;
};

/// Removes those that were used longest ago, until at most `bytes` remain.
void keep_latest(std::vector<CacheEntry> entries, int64_t bytes);

}  // namespace gingham::devices
