#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gingham {

/// The numbers of the CPUs that this process may run on, ascending.
std::vector<int> allowed_cpus();

/// Bytes of one core's data cache at level 1 or 2; 0 if the system does not say.
int64_t cpu_cache_bytes(int level);

/// Page-aligned memory of unspecified content, in huge pages where the system has them. Null if there is none
/// left.
std::shared_ptr<std::byte> allocate_pages(size_t bytes);

/// A function of a shared library, which stays loaded. Null if either is missing.
void* find_symbol(const std::string& library, const char* name);

/// Differs between any two builds of the program or library that this code is in. Empty if the linker left no
/// mark.
std::string build_identity();

/// Text that changes at each boot, and whenever OpenCL or Vulkan drivers may have been installed, removed or
/// redirected.
std::string describe_driver_installation();

/// Absent when the variable is unset or empty.
std::optional<std::string> environment(const char* name);

/// Gives an environment variable a value until destroyed, unless it has one already.
class EnvironmentDefault {
 public:
  EnvironmentDefault(const char* name, const std::string& value);
  EnvironmentDefault(const EnvironmentDefault&) = delete;
  EnvironmentDefault& operator=(const EnvironmentDefault&) = delete;
  ~EnvironmentDefault();

 private:
  const char* added_ = nullptr;
};

}  // namespace gingham
