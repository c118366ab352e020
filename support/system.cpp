#include "support/system.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/numbers.h"

namespace gingham {

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  if (sched_getaffinity(getpid(), sizeof mask, &mask) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

int64_t cpu_cache_bytes(int level) {
  return std::max<int64_t>(0, sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE));
}

std::shared_ptr<std::byte> allocate_pages(size_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage / 2;
  const size_t used = huge ? round_up(static_cast<int64_t>(bytes), kHugePage) : bytes;
  const size_t mapped = huge ? used + kHugePage : used;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* start = mapping;
  if (huge) {
    size_t space = mapped;
    std::align(kHugePage, used, start, space);
    madvise(start, used, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(start), [=](std::byte*) { munmap(mapping, mapped); }};
}

void* find_symbol(const std::string& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle ? dlsym(handle, name) : nullptr;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

EnvironmentDefault::EnvironmentDefault(const char* name, const std::string& value) {
  if (!std::getenv(name) && setenv(name, value.c_str(), 0) == 0) added_ = name;
}

EnvironmentDefault::~EnvironmentDefault() {
  if (added_) unsetenv(added_);
}

}  // namespace gingham
