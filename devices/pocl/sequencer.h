#pragma once

#include <string>

#include "devices/device.h"

// Runs a whole list of dispatches in one launch on PoCL. Between two launches its threads sleep, and waking
// them takes longer than many kernels do. So one work-item a core walks a table of steps instead: it takes
// its own share of each step's groups, which keeps the data that it wrote last in its cache, then any that
// others have not started, and waits for the rest. It only ever waits for work that a running work-item
// holds, so it cannot deadlock.

namespace gingham::devices::opencl {

/// Whether the sequencer has been written for this system and processor.
constexpr bool kHasSequencer =
#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
    true;
#else
    false;
#endif

/// The kernel `sequence`, which takes a table and calls `functions[i]` for kernel i of `sources`. If they
/// need more than the driver's `local_bytes`, they get the table's scratch memory instead.
std::string sequencer_source(std::span<const KernelSource> sources, std::span<const std::string> functions,
                             int64_t local_bytes);

/// The table that the sequencer walks. It keeps its counters there too, and leaves them ready for the next
/// launch.
class SequenceTable {
 public:
  /// `scratch` has `scratch_bytes` for each worker, or is null if the driver's local memory is enough.
  SequenceTable(int workers, const std::byte* scratch, int64_t scratch_bytes);

  /// `arguments` are the addresses of the bindings, then the scalars.
  void add(size_t kernel, uint64_t groups, std::span<const uint64_t> arguments);

  std::span<const uint64_t> words() const { return words_; }

  /// Each step's share of the time of the last launch, read from the table that it ran on.
  std::vector<double> shares(const uint64_t* table) const;

 private:
  std::vector<uint64_t> words_;
  std::vector<size_t> steps_;
};

}  // namespace gingham::devices::opencl
