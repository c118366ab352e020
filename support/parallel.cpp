#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "support/os/quotas.h"

namespace gingham {

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> others;
  for (size_t i = std::min<size_t>(count, usable_cores()); i > 1; --i) {
    others.push_back(std::async(std::launch::async, drain));
  }
  drain();
  for (std::future<void>& other : others) other.get();
}

}  // namespace gingham
