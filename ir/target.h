#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gingham::ir {

enum class Language { OpenCL, Glsl };

/// What makes a kernel fast on a family of devices. A wrong value here costs only time.
struct Family {
  std::string name;
  bool cpu = false;
  int compute_units = 16;
  /// Floats in one vector instruction of a work-item, or in one load on a GPU.
  int vector_width = 4;
  /// Vector registers of a CPU core, or 32-bit registers of a GPU thread.
  int registers = 128;
  int subgroup_size = 32;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  /// A core has as many vector adders beside its multiply-add units as it has of those.
  bool spare_adders = false;
};

/// What a kernel must obey. The defaults are the least that Vulkan guarantees.
struct Limits {
  int group_size = 128;
  int64_t local_memory_bytes = 16 << 10;
  std::array<int64_t, 3> groups{65535, 65535, 65535};
  int bindings = 4;
  int64_t binding_bytes = int64_t{128} << 20;
  int64_t binding_alignment = 256;
  int64_t allocation_bytes = int64_t{1} << 30;
  /// Loop iterations of one work-item, over all its loops, after which the driver silently stops. 0: none.
  int64_t loop_iterations = 0;
};

struct Features {
  bool fp16 = false;
  bool fp64 = false;
  bool int64 = false;
  bool subgroups = false;
  bool matrix_units = false;
};

/// Everything that the compiler knows about a device.
struct Target {
  Language language = Language::OpenCL;
  Family family;
  Limits limits;
  Features features;
};

/// The names that `--target` takes.
std::vector<std::string> family_names();

/// Throws an Error that lists the names when `name` is none of them.
Family find_family(std::string_view name);

}  // namespace gingham::ir
