#include "support/os/system.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "support/numbers.h"
#include "support/os/files.h"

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

std::string build_identity() {
  const auto look = [](dl_phdr_info* object, size_t, void* found) {
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto here = reinterpret_cast<uintptr_t>(&build_identity) - object->dlpi_addr;
    if (std::ranges::none_of(segments, [&](const auto& part) {
          return part.p_type == PT_LOAD && here - part.p_vaddr < part.p_memsz;
        }))
      return 0;
    for (const auto& segment : segments) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const char* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      const auto alignment = std::max<int64_t>(static_cast<int64_t>(segment.p_align), 4);
      for (int64_t at = 0; segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
        const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(start + at);
        at = round_up(at + static_cast<int64_t>(sizeof *note + note->n_namesz), alignment);
        if (note->n_type == NT_GNU_BUILD_ID)
          static_cast<std::string*>(found)->append(start + at, note->n_descsz);
        at = round_up(at + note->n_descsz, alignment);
      }
    }
    return 1;
  };
  std::string identity;
  dl_iterate_phdr(look, &identity);
  return identity;
}

std::string describe_driver_installation() {
  std::string text = read_line("/proc/sys/kernel/random/boot_id").value_or("");
  for (const char* variable :
       {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "RUSTICL_ENABLE", "VK_ICD_FILENAMES",
        "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "RADV_FORCE_FAMILY", "LD_LIBRARY_PATH"}) {
    text += '\n' + environment(variable).value_or("");
  }
  for (const std::string& path :
       {environment("OCL_ICD_VENDORS").value_or("/etc/OpenCL/vendors"), std::string("/etc/ld.so.cache"),
        std::string("/etc/vulkan/icd.d"), std::string("/usr/share/vulkan/icd.d")}) {
    std::error_code ignored;
    text += '\n' + std::to_string(std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
  }
  return text;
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
