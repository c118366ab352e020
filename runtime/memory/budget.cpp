#include "runtime/memory/budget.h"

#include <algorithm>
#include <numeric>

#include "runtime/memory/weights.h"

namespace gingham::runtime {

void Arena::provide(devices::Device& device, const std::vector<int64_t>& sizes, int64_t room, bool changing) {
  const auto sum = [](const std::vector<int64_t>& all) { return std::reduce(all.begin(), all.end()); };
  if (sum(sizes) > room) throw OverBudget();
  blocks.resize(std::max(blocks.size(), sizes.size()));
  const auto present = [&](size_t i) { return blocks[i] ? static_cast<int64_t>(blocks[i]->size()) : 0; };
  std::vector<int64_t> wanted;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t needed = i < sizes.size() ? sizes[i] : 0;
    // A size that has grown once tends to grow again, as a cache of keys does.
    const int64_t ample =
        std::min(binding_bytes(needed + needed / 4), device.target().limits.allocation_bytes);
    wanted.push_back(present(i) >= needed    ? present(i)
                     : blocks[i] && changing ? std::max(needed, ample)
                                             : needed);
  }
  if (sum(wanted) > room) {
    wanted = sizes;
    wanted.resize(blocks.size());
  }
  const int before = generation;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (present(i) == wanted[i]) continue;
    blocks[i].reset();
    ++generation;
  }
  if (generation != before) device.release_cached();
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (present(i) < wanted[i]) blocks[i] = device.allocate(wanted[i]);
  }
  while (!blocks.empty() && !blocks.back()) blocks.pop_back();
}

void Arena::clear() {
  blocks.clear();
  ++generation;
}

int64_t Arena::bytes() const {
  size_t sum = 0;
  for (const auto& block : blocks) sum += block ? block->size() : 0;
  return static_cast<int64_t>(sum);
}

void Budget::refresh() {
  limit_ = given_ > 0 ? given_ : INT64_MAX;
  if (given_ == 0 && free_memory_) {
    const devices::MemoryUse use = device_.memory_use();
    const int64_t available = free_memory_() + use.reserved - use.allocated + held() + arena.bytes();
    // The driver needs some for kernels and commands.
    limit_ = available - available / 32;
  }
  limit_ = std::min(limit_, ceiling_);
}

void Budget::note(const std::shared_ptr<devices::Buffer>& block) {
  if (block) blocks_.emplace(block);
}

int64_t Budget::held() {
  std::erase_if(blocks_, [](const auto& block) { return block.expired(); });
  size_t sum = 0;
  for (const auto& block : blocks_) sum += block.lock()->size();
  return static_cast<int64_t>(sum);
}

}  // namespace gingham::runtime
