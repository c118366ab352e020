#pragma once

#include <atomic>
#include <condition_variable>
#include <span>
#include <thread>
#include <vector>

namespace gingham::devices {

/// Copies host memory on several threads, since one core is slower than the bus to a card. The threads start
/// with the first large copy, and sleep between runs.
class ParallelCopier {
 public:
  struct Copy {
    const std::byte* from;
    std::span<std::byte> to;
  };

  /// Returns when all are done. One thread calls it at a time.
  void copy(std::span<const Copy> copies);

 private:
  void work();
  void help(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<Copy> chunks_;
  /// How many chunks no thread has taken, and how many are not done.
  std::atomic<size_t> waiting_ = 0, unfinished_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace gingham::devices
