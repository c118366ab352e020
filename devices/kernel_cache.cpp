#include "devices/kernel_cache.h"

#include <gingham/error.h>

#include <algorithm>

#include "support/log.h"
#include "support/text.h"

namespace gingham::devices {
namespace fs = std::filesystem;
namespace {

constexpr size_t kChecksumLength = 32;
constexpr uint64_t kTrimsPerLimit = 32, kBlockBytes = 4096;

/// Covers the entry's name too, so that a file under a wrong name is noticed.
std::string checksum(Hash entry, std::string_view content) { return mix(entry, hash_text(content)).hex(); }

}  // namespace

KernelCache::KernelCache(std::string_view scope, int64_t limit, fs::path folder)
    : folder_(std::move(folder)), scope_(hash_text(scope)), limit_(limit) {}

std::optional<std::string> KernelCache::load(Hash key) const {
  const Hash entry = mix(scope_, key);
  const fs::path path = folder_ / entry.hex();
  SharedBytes file;
  try {
    file = map_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string_view text = as_text(file.bytes);
  if (text.size() < kChecksumLength || !text.starts_with(checksum(entry, text.substr(kChecksumLength)))) {
    log_message(LogLevel::Info, "ignoring the damaged cache entry {}", path.string());
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(text.substr(kChecksumLength));
}

void KernelCache::store(Hash key, std::string_view content) const {
  const Hash entry = mix(scope_, key);
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  try {
    write_file(folder_ / entry.hex(), checksum(entry, content).append(content));
  } catch (const Error& error) {
    log_message(LogLevel::Info, "a kernel was not cached: {}", error.what());
  }
  // No process counts what the others store, so the chance of a trim grows with the entry's size.
  if (entry.low % (limit_ / kTrimsPerLimit) < content.size() + kBlockBytes) trim(limit_);
}

void KernelCache::trim(int64_t bytes) const {
  std::vector<CacheEntry> entries;
  std::error_code error, ignored;
  for (const fs::path& path : list_folder(folder_)) {
    const uintmax_t size = fs::file_size(path, error);
    if (!error) entries.push_back({path, fs::last_write_time(path, ignored), static_cast<int64_t>(size)});
  }
  keep_latest(std::move(entries), bytes);
}

void keep_latest(std::vector<CacheEntry> entries, int64_t bytes) {
  std::ranges::sort(entries, std::greater{}, &CacheEntry::used);
  std::error_code ignored;
  for (const CacheEntry& entry : entries) {
    if ((bytes -= entry.bytes) < 0) fs::remove_all(entry.path, ignored);
  }
}

}  // namespace gingham::devices
