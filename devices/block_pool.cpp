#include "devices/block_pool.h"

#include <algorithm>

namespace gingham::devices {

class BlockPool::PooledBuffer final : public Buffer {
 public:
  PooledBuffer(std::shared_ptr<BlockPool> pool, std::unique_ptr<Block> block, size_t size)
      : pool_(std::move(pool)), block_(std::move(block)), size_(size) {}
  ~PooledBuffer() override { pool_->recycle(std::move(block_), size_); }

  size_t size() const override { return size_; }
  const Block& block() const { return *block_; }

 private:
  std::shared_ptr<BlockPool> pool_;
  std::unique_ptr<Block> block_;
  size_t size_;
};

std::unique_ptr<Block> BlockPool::take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      cached_, [&](const auto& block) { return block->size >= bytes && block->size - bytes <= bytes / 4; });
  if (found == cached_.end()) return nullptr;
  std::unique_ptr<Block> block = std::move(*found);
  cached_.erase(found);
  cached_bytes_ -= block->size;
  return block;
}

std::unique_ptr<Buffer> BlockPool::wrap(std::unique_ptr<Block> block, size_t bytes) {
  auto buffer = std::make_unique<PooledBuffer>(shared_from_this(), std::move(block), bytes);
  const std::lock_guard lock(mutex_);
  live_bytes_ += buffer->block().size;
  ++live_blocks_;
  allocated_ += static_cast<int64_t>(bytes);
  peak_ = std::max(peak_, allocated_);
  return buffer;
}

const Block& BlockPool::block_of(const Buffer& buffer) {
  return static_cast<const PooledBuffer&>(buffer).block();
}

void BlockPool::recycle(std::unique_ptr<Block> block, size_t bytes) {
  constexpr size_t kMostCachedBlocks = 64;
  const std::lock_guard lock(mutex_);
  live_bytes_ -= block->size;
  --live_blocks_;
  allocated_ -= static_cast<int64_t>(bytes);
  if (block->size > most_cached_bytes_) return;
  cached_bytes_ += block->size;
  cached_.push_front(std::move(block));
  for (; cached_bytes_ > most_cached_bytes_ || cached_.size() > kMostCachedBlocks; cached_.pop_back())
    cached_bytes_ -= cached_.back()->size;
}

size_t BlockPool::count() const {
  const std::lock_guard lock(mutex_);
  return live_blocks_ + cached_.size();
}

MemoryUse BlockPool::use() const {
  const std::lock_guard lock(mutex_);
  return {allocated_, peak_, static_cast<int64_t>(live_bytes_ + cached_bytes_)};
}

void BlockPool::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = allocated_;
}

void BlockPool::release_cached() {
  const std::lock_guard lock(mutex_);
  cached_.clear();
  cached_bytes_ = 0;
}

}  // namespace gingham::devices
