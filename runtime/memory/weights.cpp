#include "runtime/memory/weights.h"

#include "ir/index/symbols.h"
#include "ir/transforms/fold.h"
#include "runtime/memory/arena.h"
#include "support/numbers.h"
#include "support/os/files.h"

namespace gingham::runtime {

namespace {

Hash key_of(const codegen::Program::Memory& memory) {
  return mix(mix(memory.constant.hash(), memory.first), static_cast<int64_t>(memory.stored));
}

}  // namespace

bool Weights::holds(const codegen::Program::Memory& memory) const {
  const auto found = entries_.find(key_of(memory));
  return found != entries_.end() && !found->second.buffer.expired();
}

int64_t binding_bytes(int64_t bytes) { return round_up(std::max<int64_t>(bytes, 1), 16); }

int64_t kept_bytes(int64_t bytes, const ir::Limits& limits) {
  return round_up(binding_bytes(bytes), memory_alignment(limits));
}

std::vector<Weights::Slot> Weights::acquire(const std::vector<codegen::Program::Memory>& memories,
                                            const ir::Limits& limits) {
  constexpr int64_t kBlockBytes = 256 << 20, kReleaseBytes = 8 << 20;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.buffer.expired(); });
  const auto key = [&](size_t i) { return key_of(memories[i]); };
  std::vector<Slot> slots(memories.size());
  std::vector<size_t> pending;
  int64_t used = 0;
  const auto fill_block = [&] {
    if (pending.empty()) return;
    const std::shared_ptr<devices::Buffer> block = device_.allocate(used);
    device_.fill(*block, 0, used, [&](std::span<std::byte> bytes) {
      // The model's file leaves resident memory as its weights come in, so that they are not there twice.
      size_t next_release = 0;
      for (const size_t i : pending) {
        if (slots[i].offset >= next_release && bytes.size() > kReleaseBytes) {
          release_mapped_pages();
          next_release = slots[i].offset + kReleaseBytes;
        }
        const auto& memory = memories[i];
        ir::fold_into(memory.constant, memory.stored, memory.first,
                      bytes.subspan(slots[i].offset, ir::size_hint(memory.bytes)));
      }
      if (bytes.size() > kReleaseBytes) release_mapped_pages();
    });
    for (const size_t i : pending) {
      slots[i].buffer = block;
      entries_[key(i)] = {block, slots[i].offset};
    }
    pending.clear();
    used = 0;
  };
  for (size_t i = 0; i < memories.size(); ++i) {
    if (!memories[i].constant || memories[i].streamed) continue;
    if (const auto found = entries_.find(key(i)); found != entries_.end()) {
      slots[i] = {found->second.buffer.lock(), found->second.offset};
      continue;
    }
    const int64_t size = kept_bytes(ir::size_hint(memories[i].bytes), limits);
    if (used + size > std::min(kBlockBytes, limits.allocation_bytes)) fill_block();
    slots[i].offset = used;
    used += size;
    pending.push_back(i);
  }
  fill_block();
  return slots;
}

}  // namespace gingham::runtime
