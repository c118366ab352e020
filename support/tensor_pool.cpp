#include "support/tensor_pool.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>

#include "support/sizes.h"

namespace gingham {
namespace {

constexpr int64_t kSmallest = 32 << 10, kCacheLine = 64, kMostSpareBytes = 256 << 20;

struct Block {
  std::unique_ptr<std::byte[]> bytes;
  int64_t size = 0;
};

}  // namespace

struct TensorPool::Spares {
  /// Before a new block is made, as much is let go, so the pool never adds to the peak.
  Block take(int64_t size) {
    const std::lock_guard lock(mutex);
    const auto found = std::ranges::find(blocks, size, &Block::size);
    if (found == blocks.end()) {
      shrink_to(bytes - size);
      return {std::make_unique_for_overwrite<std::byte[]>(size), size};
    }
    Block block = std::move(*found);
    blocks.erase(found);
    bytes -= size;
    return block;
  }

  void give_back(Block block) {
    // A forked child may find the mutex taken for good.
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) return;
    bytes += block.size;
    blocks.push_front(std::move(block));
    shrink_to(kMostSpareBytes);
  }

  void shrink_to(int64_t most) {
    for (; bytes > most && !blocks.empty(); blocks.pop_back()) bytes -= blocks.back().size;
  }

  std::mutex mutex;
  /// The latest returned first.
  std::list<Block> blocks;
  int64_t bytes = 0;
};

struct TensorPool::Return {
  void operator()(std::byte* bytes) const {
    Block block{std::unique_ptr<std::byte[]>(bytes), size};
    if (const auto pool = spares.lock()) pool->give_back(std::move(block));
  }

  std::weak_ptr<Spares> spares;
  int64_t size;
};

TensorPool::TensorPool() : spares_(std::make_shared<Spares>()) {}

Tensor TensorPool::uninitialized(DType dtype, Shape shape) {
  const int64_t bytes = byte_count(dtype, shape);
  if (bytes < kSmallest) return Tensor::uninitialized(dtype, std::move(shape));
  // Sizes come in steps of an eighth, so that a cache of keys that grows mostly finds its last block.
  Block block = spares_->take(
      round_up(bytes + kCacheLine, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8)));
  const std::span memory(block.bytes.get() + -reinterpret_cast<uintptr_t>(block.bytes.get()) % kCacheLine,
                         bytes);
  return Tensor::view(dtype, std::move(shape), memory,
                      std::shared_ptr<std::byte>(block.bytes.release(), Return{spares_, block.size}));
}

bool TensorPool::lent(const std::shared_ptr<const void>& owner) {
  return std::get_deleter<Return>(owner) != nullptr;
}

}  // namespace gingham
