#include "devices/parallel_copier.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "support/os/quotas.h"

namespace gingham::devices {

void ParallelCopier::copy(std::span<const Copy> copies) {
  constexpr size_t kChunk = 64 << 10, kWorthSharing = 256 << 10, kMostThreads = 6;
  size_t bytes = 0;
  for (const Copy& each : copies) bytes += each.to.size();
  if (bytes < kWorthSharing) {
    for (const auto& [from, to] : copies) std::memcpy(to.data(), from, to.size());
    return;
  }
  if (helpers_.empty()) {
    for (size_t i = std::min<size_t>(usable_cores(), kMostThreads); i > 1; --i)
      helpers_.emplace_back([this](const std::stop_token& stop) { help(stop); });
  }
  chunks_.clear();
  for (const auto& [from, to] : copies) {
    for (size_t at = 0; at < to.size(); at += kChunk)
      chunks_.push_back({from + at, to.subspan(at, std::min(kChunk, to.size() - at))});
  }
  {
    const std::lock_guard lock(mutex_);
    unfinished_ = chunks_.size();
    waiting_ = chunks_.size();
  }
  wake_.notify_all();
  work();
  while (unfinished_ > 0) std::this_thread::yield();
}

void ParallelCopier::work() {
  for (size_t count = waiting_; count > 0;) {
    if (!waiting_.compare_exchange_weak(count, count - 1)) continue;
    const auto& [from, to] = chunks_[chunks_.size() - count];
    std::memcpy(to.data(), from, to.size());
    --unfinished_;
  }
}

void ParallelCopier::help(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  // Waking takes as long as a copy, and the next usually follows at once.
  constexpr std::chrono::microseconds kAwake(100);
  const auto has_work = [&] { return waiting_ > 0; };
  for (std::unique_lock lock(mutex_); wake_.wait(lock, stop, has_work); lock.lock()) {
    lock.unlock();
    while (has_work()) {
      work();
      for (const Clock::time_point end = Clock::now() + kAwake; !has_work() && Clock::now() < end;)
        std::this_thread::yield();
    }
  }
}

}  // namespace gingham::devices
