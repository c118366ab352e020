#pragma once

#include <deque>
#include <mutex>

#include "devices/device.h"

namespace gingham::devices {

/// One allocation of a driver.
struct Block {
  virtual ~Block() = default;

  size_t size = 0;
  /// Where the host may read and write the block while the device is idle; null if nowhere.
  std::byte* host = nullptr;
};

/// A caching allocator: it counts a device's memory, and keeps some freed blocks for reuse. Its buffers may
/// be destroyed on any thread, and after their device.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  explicit BlockPool(size_t most_cached_bytes) : most_cached_bytes_(most_cached_bytes) {}

  /// A cached block that wastes at most a quarter of `bytes`, or null.
  std::unique_ptr<Block> take(size_t bytes);
  /// Makes a buffer of that many bytes, which returns the block to the pool when it is destroyed.
  std::unique_ptr<Buffer> wrap(std::unique_ptr<Block> block, size_t bytes);
  static const Block& block_of(const Buffer& buffer);

  /// The number of blocks, live and cached.
  size_t count() const;
  MemoryUse use() const;
  void reset_peak();
  void release_cached();

 private:
  class PooledBuffer;

  void recycle(std::unique_ptr<Block> block, size_t bytes);

  const size_t most_cached_bytes_;
  mutable std::mutex mutex_;
  int64_t allocated_ = 0, peak_ = 0;
  /// The most recently freed first.
  std::deque<std::unique_ptr<Block>> cached_;
  size_t live_blocks_ = 0, live_bytes_ = 0, cached_bytes_ = 0;
};

}  // namespace gingham::devices
