#pragma once

#include "devices/block_pool.h"
#include "devices/description.h"
#include "devices/parallel_copier.h"

namespace gingham::devices {

/// What OpenCL and Vulkan share: memory accounting, the reuse of blocks, checks against the limits, short
/// submissions, and transfers, which bypass the driver where the host reaches the device's memory and are
/// staged where it does not.
class Backend : public Device {
 public:
  const ir::Target& target() const final { return description_.target; }
  std::unique_ptr<Buffer> allocate(size_t bytes) final;
  void write(Buffer& buffer, size_t offset, std::span<const std::byte> bytes) final;
  void read(const Buffer& buffer, size_t offset, std::span<std::byte> bytes) final;
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t length) final;
  void fill(Buffer& buffer, size_t offset, size_t length,
            const std::function<void(std::span<std::byte>)>& produce) final;
  std::vector<std::unique_ptr<Program>> compile(std::span<const KernelSource> sources) final;
  std::unique_ptr<Commands> record(std::span<const Dispatch> dispatches) final;
  void submit(Commands& commands) final;
  void wait() final;
  std::vector<double> time(std::span<const Dispatch> dispatches) final;
  MemoryUse memory_use() const final;
  void reset_peak() final { pool_->reset_peak(); }
  void release_cached() final { pool_->release_cached(); }

 protected:
  explicit Backend(Description description);

  static const Block& block_of(const Buffer& buffer) { return BlockPool::block_of(buffer); }

  // The driver's part. Whatever these throw is reported as a DeviceError that names the device.

  /// Null when the device is out of memory.
  virtual std::unique_ptr<Block> allocate_block(size_t bytes) = 0;
  /// Host memory that the device reaches at full speed. If there is any, queue_write() and queue_read() get
  /// only bytes of it.
  virtual std::unique_ptr<Block> allocate_staging(size_t bytes) = 0;
  virtual void queue_write(const Block& block, size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void queue_read(const Block& block, size_t offset, std::span<std::byte> bytes) = 0;
  virtual void queue_copy(const Block& from, size_t from_offset, const Block& to, size_t to_offset,
                          size_t length) = 0;
  virtual std::vector<std::unique_ptr<Program>> build(std::span<const KernelSource> sources) = 0;
  virtual std::unique_ptr<Commands> prepare(std::span<const Dispatch> dispatches) = 0;
  virtual void queue_commands(Commands& commands) = 0;
  virtual void finish() = 0;
  virtual std::vector<double> profile(std::span<const Dispatch> dispatches) = 0;
  /// Describes one of the driver's exceptions.
  virtual std::string explain(const std::exception& error) const { return error.what(); }
  virtual bool is_device_lost(const std::exception& error) const = 0;
  virtual bool is_out_of_memory(const std::exception& error) const = 0;

  const Block& staging() const { return **staging_; }

 private:
  struct Read {
    const Block* block;
    size_t offset;
    std::span<std::byte> bytes;
  };

  template <typename Action>
  auto call_driver(Action action);
  /// To be called before anything is given to the driver's queue.
  void begin_queuing();
  /// The next chunk of the staging block, of at most `bytes`; empty if there is no such block. Waits for the
  /// device when it is used up.
  std::span<std::byte> stage(size_t bytes);
  void send(const Block& block, size_t offset, std::span<const std::byte> bytes);
  void receive(const Read& read);
  void drain();
  void check(std::span<const Dispatch> dispatches) const;

  Description description_;
  std::shared_ptr<BlockPool> pool_;
  std::atomic<int64_t> uploaded_ = 0, downloaded_ = 0;
  bool busy_ = false, lost_ = false;
  /// Reads of host-visible blocks with nothing queued after them. wait() does them itself.
  std::vector<Read> last_reads_;
  /// Asked for at the first transfer.
  std::optional<std::unique_ptr<Block>> staging_;
  size_t staged_ = 0;
  std::vector<ParallelCopier::Copy> staged_reads_;
  ParallelCopier copier_;
};

}  // namespace gingham::devices
