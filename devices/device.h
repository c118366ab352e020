#pragma once

#include <gingham/error.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "ir/target.h"

namespace gingham::devices {

/// An allocation was refused, at once or, as OpenCL does it, at a launch.
struct OutOfMemory : DeviceError {
  using DeviceError::DeviceError;
};

/// The driver can run a kernel only in smaller work-groups than its device has.
struct GroupTooLarge : DeviceError {
  GroupTooLarge(const std::string& message, int threads) : DeviceError(message), most(threads) {}
  int most;
};

/// Device memory. Buffers, programs and commands keep what they need of their device alive, and may be
/// destroyed in any order once the device is idle.
class Buffer {
 public:
  virtual ~Buffer() = default;
  virtual size_t size() const = 0;
};

/// One kernel, whose entry point is `gingham_kernel` in OpenCL C and `main` in GLSL.
///
/// OpenCL C takes, for each binding, a global pointer and a `ulong` byte offset, and then an `int` for each
/// scalar. GLSL has binding i of set 0 as a storage buffer, and the scalars as push constants.
/// GLSL that uses a KHR_shader_subgroup extension runs in full subgroups of the target's size.
/// In OpenCL C every name at file scope starts with `gingham_`, so that kernels can share a program.
struct KernelSource {
  std::string text;
  int bindings = 0;
  int scalars = 0;
  /// Work-items of a group, all along x.
  int group_size = 1;
  /// Present if a CPU driver may instead define GINGHAM_CALLED and run a group by calling `gingham_group`
  /// with the bindings' addresses, the scalars, this much local memory and the group's number.
  std::optional<int64_t> scratch_bytes;
  /// It has no text, and calls the matrix product of ir/library_gemm.h. Only OpenCL devices have that.
  bool library_gemm = false;
};

class Program {
 public:
  virtual ~Program() = default;
  /// Whether its bindings may have host pointers.
  virtual bool reaches_host() const { return false; }
};

/// `offset` is a multiple of the target's binding alignment, and `length` is not 0.
struct Binding {
  const Buffer* buffer = nullptr;
  size_t offset = 0;
  size_t length = 0;
  bool written = false;
  /// If this holds an address when the commands are submitted, the host memory there is used instead. It is
  /// aligned to 16 bytes, or to 64 if it is written. The place itself must outlive the commands.
  const std::byte* const* host_pointer = nullptr;
};

struct Dispatch {
  const Program* program = nullptr;
  std::vector<Binding> bindings;
  std::vector<int32_t> scalars;
  /// Work-groups, none of them 0.
  std::array<uint32_t, 3> groups{1, 1, 1};
  /// Roughly its operations plus four for each byte moved; 0 if unknown. A CPU device runs commands with
  /// little work on the calling thread, as waking others would take longer.
  int64_t work = 0;
  /// Where the grid starts, for a slice of a long dispatch. A kernel with `work` must add the global offset
  /// of OpenCL to its group's number; Vulkan does that itself.
  std::array<uint32_t, 3> first_group{};
};

/// Dispatches recorded once and submitted many times. Their programs and buffers must outlive them.
class Commands {
 public:
  virtual ~Commands() = default;
};

/// Bytes of one open device.
struct MemoryUse {
  /// In live buffers, now and at most.
  int64_t allocated = 0, peak = 0;
  /// Held from the driver: live buffers and cached blocks.
  int64_t reserved = 0;
  /// Copied from the host and to it, since the device was opened.
  int64_t uploaded = 0, downloaded = 0;
};

/// An open device with one in-order queue: each write, dispatch and read sees all that was queued before it.
/// One thread uses it at a time. Failures are DeviceErrors. Once it is lost, as by a reset, every call fails.
class Device {
 public:
  virtual ~Device() = default;

  virtual const ir::Target& target() const = 0;

  virtual std::unique_ptr<Buffer> allocate(size_t bytes) = 0;

  /// Queues a copy to the device. `bytes` must stay valid until the next wait().
  virtual void write(Buffer& buffer, size_t offset, std::span<const std::byte> bytes) = 0;
  /// Queues a copy from the device. `bytes` is filled by the time that the next wait() returns.
  virtual void read(const Buffer& buffer, size_t offset, std::span<std::byte> bytes) = 0;
  /// Queues a copy between two ranges that do not overlap.
  virtual void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset, size_t length) = 0;
  /// Has `produce` write a range in place, with no copy where the host can reach the device's memory.
  virtual void fill(Buffer& buffer, size_t offset, size_t length,
                    const std::function<void(std::span<std::byte>)>& produce) = 0;

  /// One program a source, through the kernel cache on disk. One call is much quicker than a call a source.
  /// A driver may put off building until the programs are recorded.
  virtual std::vector<std::unique_ptr<Program>> compile(std::span<const KernelSource> sources) = 0;

  virtual std::unique_ptr<Commands> record(std::span<const Dispatch> dispatches) = 0;
  /// Queues the commands, allocating nothing. They may be queued again before a wait().
  virtual void submit(Commands& commands) = 0;
  virtual void wait() = 0;

  /// Runs the dispatches in order, one at a time, and returns the seconds that each took on the device.
  virtual std::vector<double> time(std::span<const Dispatch> dispatches) = 0;

  virtual MemoryUse memory_use() const = 0;
  virtual void reset_peak() = 0;
  /// Gives back to the driver the blocks that were kept for later allocations.
  virtual void release_cached() = 0;
};

}  // namespace gingham::devices
