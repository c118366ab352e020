#include "devices/pocl/setup.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "support/os/files.h"
#include "support/os/quotas.h"

namespace gingham::devices::opencl {
namespace {

struct Contexts {
  std::mutex mutex;
  std::map<cl_device_id, cl::Context> by_device;
  size_t source_bytes = 0;
};

Contexts& contexts() {
  static auto& current = *new Contexts;  // The driver may be gone before static objects are.
  return current;
}

/// Every release of PoCL reads the first of these, and prefers it to the others, which came with PoCL 4.
std::string thread_count() {
  for (const char* name : {"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "POCL_MAX_COMPUTE_UNITS"}) {
    if (const std::optional<std::string> count = environment(name)) return *count;
  }
  return std::to_string(usable_cores());
}

}  // namespace

PoclSettings::PoclSettings() {
  const std::vector<int> cpus = allowed_cpus();
  const std::string count = thread_count();
  threads_.emplace("POCL_MAX_PTHREAD_COUNT", count);
  // PoCL pins thread n to CPU n, whatever the process may use. With fewer threads than CPUs, all processes
  // would crowd onto the first few.
  const bool can_pin = cpus.back() + 1 == cpus.size() && count == std::to_string(cpus.size());
  affinity_.emplace("POCL_AFFINITY", can_pin ? "1" : "0");
  kinds_.emplace("POCL_DEVICES", "pthread basic");
  if (environment("POCL_CACHE_DIR")) return;
  // Without a cache that it can write to, PoCL has no device.
  cache_folder_ = writable_or_temporary(gingham::cache_folder().parent_path() / "pocl/kcache");
  cache_.emplace("POCL_CACHE_DIR", cache_folder_);
}

std::optional<cl::Device> take_serial_device(std::vector<cl::Device>& devices) {
  const auto found = std::ranges::find_if(devices, [](const cl::Device& device) {
    const std::string name = device.getInfo<CL_DEVICE_NAME>();
    return name.starts_with("basic-") || name.starts_with("cpu-minimal-");
  });
  if (found == devices.end() || devices.size() == 1) return std::nullopt;
  cl::Device serial = *found;
  devices.erase(found);
  return serial;
}

cl::Context pocl_context(const cl::Device& device) {
  const std::lock_guard lock(contexts().mutex);
  return contexts().by_device.try_emplace(device(), device).first->second;
}

void count_pocl_source(size_t bytes) {
  // What is kept is about two thirds of the source. A context that has compiled anything holds 100 MiB, and
  // older plans keep theirs alive, so changing it more often would save nothing.
  constexpr size_t kMostBytes = 64 << 20;
  const std::lock_guard lock(contexts().mutex);
  if ((contexts().source_bytes += bytes) < kMostBytes) return;
  contexts().by_device.clear();
  contexts().source_bytes = 0;
}

}  // namespace gingham::devices::opencl
