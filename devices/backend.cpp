#include "devices/backend.h"

#include <algorithm>
#include <cstring>

#include "devices/submissions.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::devices {
namespace {

struct Submissions final : Commands {
  std::vector<std::unique_ptr<Commands>> parts;
};

void check_range(const Buffer& buffer, size_t offset, size_t length) {
  invariant(offset <= buffer.size() && length <= buffer.size() - offset, "a range lies outside its buffer");
}

}  // namespace

Backend::Backend(Description description)
    : description_(std::move(description)),
      pool_(std::make_shared<BlockPool>(std::min(description_.memory_bytes / 16, int64_t{256} << 20))) {}

template <typename Action>
auto Backend::call_driver(Action action) {
  std::string cause;
  try {
    if (!lost_) return action();
  } catch (const GroupTooLarge&) {
    throw;
  } catch (const std::exception& error) {
    last_reads_.clear();
    staged_reads_.clear();
    lost_ = is_device_lost(error);
    const std::string message =
        fmt::format("{} ({}): {}", description_.id(), description_.name, explain(error));
    if (is_out_of_memory(error)) throw OutOfMemory(message);
    if (!lost_) throw DeviceError(message);
    cause = fmt::format(" ({})", explain(error));
  }
  // Whatever would bypass the driver now waits for it first, and so fails too.
  busy_ = true;
  fail<DeviceError>(
      "{} ({}) was lost, by a reset or a fault of its driver{}. Its sessions and tensors are gone; a new "
      "Session on a newly opened device will work",
      description_.id(), description_.name, cause);
}

std::unique_ptr<Buffer> Backend::allocate(size_t bytes) {
  const auto wanted = static_cast<int64_t>(bytes);
  if (bytes > static_cast<size_t>(target().limits.allocation_bytes)) {
    fail<DeviceError>("{} ({}) cannot allocate {} at once; its limit is {}", description_.id(),
                      description_.name, size_text(wanted), size_text(target().limits.allocation_bytes));
  }
  const size_t size = std::max<size_t>(bytes, 4);
  // One allocation is kept back for staging.
  const auto too_many = [&] {
    return pool_->count() + 1 >= static_cast<size_t>(target().limits.allocations);
  };
  // OpenCL drivers allocate lazily and would fail only at a launch, so the pool's own count is checked first.
  const auto fresh = [&]() -> std::unique_ptr<Block> {
    if (memory_use().reserved + wanted > description_.memory_bytes || too_many()) return nullptr;
    return call_driver([&] { return allocate_block(size); });
  };
  std::unique_ptr<Block> block = pool_->take(size);
  if (!block) block = fresh();
  if (!block) {
    release_cached();
    block = fresh();
  }
  if (!block && too_many()) {
    fail<DeviceError>("{} ({}) has no allocation left of the {} that its driver allows", description_.id(),
                      description_.name, target().limits.allocations);
  }
  if (!block) {
    fail<OutOfMemory>("{} ({}) is out of memory: {} more are needed, with {} of {} in use by this program",
                      description_.id(), description_.name, size_text(wanted),
                      size_text(memory_use().allocated), size_text(description_.memory_bytes));
  }
  return pool_->wrap(std::move(block), bytes);
}

MemoryUse Backend::memory_use() const {
  MemoryUse use = pool_->use();
  use.uploaded = uploaded_;
  use.downloaded = downloaded_;
  return use;
}

void Backend::begin_queuing() {
  busy_ = true;
  for (const Read& read : last_reads_) receive(read);
  last_reads_.clear();
}

std::span<std::byte> Backend::stage(size_t bytes) {
  // Chunks are small enough for the device to move one while the host copies the next.
  constexpr size_t kStagingBytes = 16 << 20, kChunkBytes = 2 << 20, kAlignment = 256;
  if (!staging_) staging_ = allocate_staging(kStagingBytes);
  if (!*staging_) return {};
  if (staged_ == kStagingBytes) drain();
  const std::span chunk(staging().host + staged_, std::min({bytes, kChunkBytes, kStagingBytes - staged_}));
  staged_ += (chunk.size() + kAlignment - 1) / kAlignment * kAlignment;
  return chunk;
}

void Backend::send(const Block& block, size_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const std::span<std::byte> chunk = stage(bytes.size() - done);
    if (chunk.empty()) return queue_write(block, offset, bytes);
    copier_.copy(std::array{ParallelCopier::Copy{bytes.data() + done, chunk}});
    queue_write(block, offset + done, chunk);
    done += chunk.size();
  }
}

void Backend::receive(const Read& read) {
  for (size_t done = 0; done < read.bytes.size();) {
    const std::span<std::byte> chunk = stage(read.bytes.size() - done);
    if (chunk.empty()) return queue_read(*read.block, read.offset, read.bytes);
    queue_read(*read.block, read.offset + done, chunk);
    staged_reads_.push_back({chunk.data(), read.bytes.subspan(done, chunk.size())});
    done += chunk.size();
  }
}

void Backend::drain() {
  finish();
  copier_.copy(staged_reads_);
  staged_reads_.clear();
  staged_ = 0;
}

void Backend::write(Buffer& buffer, size_t offset, std::span<const std::byte> bytes) {
  check_range(buffer, offset, bytes.size());
  if (bytes.empty()) return;
  uploaded_ += std::ssize(bytes);
  const Block& block = block_of(buffer);
  if (block.host && !busy_ && last_reads_.empty()) {
    std::memcpy(block.host + offset, bytes.data(), bytes.size());
    return;
  }
  call_driver([&] {
    begin_queuing();
    send(block, offset, bytes);
  });
}

void Backend::read(const Buffer& buffer, size_t offset, std::span<std::byte> bytes) {
  check_range(buffer, offset, bytes.size());
  if (bytes.empty()) return;
  downloaded_ += std::ssize(bytes);
  const Block& block = block_of(buffer);
  last_reads_.push_back({&block, offset, bytes});
  if (!block.host) call_driver([&] { begin_queuing(); });
}

void Backend::copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t length) {
  check_range(from, from_offset, length);
  check_range(to, to_offset, length);
  if (length == 0) return;
  call_driver([&] {
    begin_queuing();
    queue_copy(block_of(from), from_offset, block_of(to), to_offset, length);
  });
}

void Backend::fill(Buffer& buffer, size_t offset, size_t length,
                   const std::function<void(std::span<std::byte>)>& produce) {
  check_range(buffer, offset, length);
  if (std::byte* host = block_of(buffer).host) {
    wait();
    uploaded_ += static_cast<int64_t>(length);
    return produce({host + offset, length});
  }
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(length);
  produce({bytes.get(), length});
  write(buffer, offset, {bytes.get(), length});
  wait();
}

std::vector<std::unique_ptr<Program>> Backend::compile(std::span<const KernelSource> sources) {
  for (const KernelSource& source : sources) {
    invariant(source.group_size <= target().limits.group_size, "a work-group exceeds the device's limit");
    invariant(source.bindings <= target().limits.bindings,
              "a kernel has more buffers than the device allows");
  }
  return call_driver([&] { return build(sources); });
}

void Backend::check(std::span<const Dispatch> dispatches) const {
  const ir::Limits& limits = target().limits;
  for (const Dispatch& dispatch : dispatches) {
    for (size_t axis = 0; axis < 3; ++axis) {
      invariant(dispatch.groups[axis] > 0 && dispatch.groups[axis] <= limits.groups[axis],
                "a grid is empty or exceeds the device's limit");
    }
    for (const Binding& binding : dispatch.bindings) {
      check_range(*binding.buffer, binding.offset, binding.length);
      invariant(binding.offset % limits.binding_alignment == 0, "a binding is not aligned");
      invariant(binding.length > 0 && binding.length <= limits.binding_bytes,
                "a binding is empty or exceeds the device's limit");
    }
  }
}

std::unique_ptr<Commands> Backend::record(std::span<const Dispatch> dispatches) {
  check(dispatches);
  auto commands = std::make_unique<Submissions>();
  for (const Submission& submission : cut_into_submissions(dispatches, target()))
    commands->parts.push_back(call_driver([&] { return prepare(submission.dispatches); }));
  return commands;
}

void Backend::submit(Commands& commands) {
  call_driver([&] {
    begin_queuing();
    for (const auto& part : static_cast<Submissions&>(commands).parts) queue_commands(*part);
  });
}

void Backend::wait() {
  if (busy_) call_driver([&] { drain(); });
  busy_ = false;
  for (const Read& read : last_reads_) {
    std::memcpy(read.bytes.data(), read.block->host + read.offset, read.bytes.size());
  }
  last_reads_.clear();
}

std::vector<double> Backend::time(std::span<const Dispatch> dispatches) {
  check(dispatches);
  wait();
  if (dispatches.empty()) return {};
  std::vector<double> seconds(dispatches.size());
  for (const Submission& submission : cut_into_submissions(dispatches, target())) {
    const std::vector<double> each = call_driver([&] { return profile(submission.dispatches); });
    for (size_t i = 0; i < each.size(); ++i) seconds[submission.origins[i]] += each[i];
  }
  return seconds;
}

}  // namespace gingham::devices
