#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gingham::ir {

enum class Language { OpenCL, Glsl };

/// One of a GPU's compute units: NVIDIA's multiprocessor, GCN's compute unit, RDNA's work-group processor or
/// Intel's Xe core.
struct ComputeUnit {
  /// Multiply-adds in a cycle.
  int lanes = 64;
  /// What the work-groups on it share.
  int64_t threads = 1024, registers = 32 << 10, local_bytes = 32 << 10;
  /// Bytes in a cycle, from its local memory and from the device's cache.
  double local_bandwidth = 128, cache_bandwidth = 16;
  /// How much faster local memory is read when several threads want each element.
  double broadcast = 1;
};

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
  ComputeUnit unit;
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
  /// With Features::subgroups, the size that a kernel which uses them can count on.
  int subgroup_size = 0;
  /// Integers that come with a launch, and allocations that exist at once.
  int scalars = 32, allocations = 4096;
  /// The most work of one submission, as Dispatch::work counts it. 0: no watchdog is waiting.
  int64_t submission_work = 0;
};

struct Features {
  bool fp16 = false;
  bool fp64 = false;
  bool int64 = false;
  /// The threads of a subgroup can exchange registers.
  bool subgroups = false;
  bool matrix_units = false;
  /// With matrix units, the rows, columns and depth of their product of float16 factors, which sums in
  /// float32.
  std::array<int, 3> matrix_shape{};
  /// OpenCL C may hold NVIDIA's assembly language, which is the only way to its subgroups.
  bool ptx = false;
  /// GLSL may ask for IEEE's rules on NaN, infinity and the sign of zero, which OpenCL C always has.
  bool float_controls = false;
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
