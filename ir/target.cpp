#include "ir/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/containers.h"
#include "support/fail.h"

namespace gingham::ir {
namespace {

// A unit's sizes are its vendor's. Its three rates are in bytes a cycle, but for the broadcast, which is a
// factor. Hopper's were fitted to an H100, and the others are estimates; bench/fit_bench.cpp fits them on a
// card. lanes, threads, registers, local bytes, local bandwidth, cache bandwidth, broadcast
constexpr ComputeUnit kKepler{128, 2048, 64 << 10, 48 << 10, 128, 16, 2};
constexpr ComputeUnit kAmpere{128, 1536, 64 << 10, 100 << 10, 128, 24, 2};
constexpr ComputeUnit kHopper{128, 2048, 64 << 10, 228 << 10, 128, 40, 2};
constexpr ComputeUnit kGcn{64, 2560, 64 << 10, 64 << 10, 128, 16};
constexpr ComputeUnit kRdna2{128, 2048, 128 << 10, 128 << 10, 256, 48};
constexpr ComputeUnit kRdna3{192, 2048, 192 << 10, 128 << 10, 256, 48};
constexpr ComputeUnit kXe{128, 2048, 128 << 10, 64 << 10, 128, 32, 2};

std::vector<Family> families() {
  // The sizes are those of a typical member of each family, and caches are in bytes. None was measured.
  // name, cpu, compute units, vector width, registers, subgroup size, L1, L2, unit
  return {
      {"nvidia-kepler", false, 8, 4, 63, 32, 16 << 10, 512 << 10, kKepler},
      {"nvidia-ampere", false, 68, 4, 255, 32, 128 << 10, 4 << 20, kAmpere},
      {"nvidia-hopper", false, 132, 4, 255, 32, 256 << 10, 50 << 20, kHopper},
      {"amd-gcn", false, 36, 4, 128, 64, 16 << 10, 2 << 20, kGcn},
      {"amd-rdna2", false, 30, 4, 256, 32, 32 << 10, 4 << 20, kRdna2},
      {"amd-rdna3", false, 42, 4, 256, 32, 64 << 10, 6 << 20, kRdna3},
      {"intel-xe", false, 16, 4, 64, 16, 64 << 10, 4 << 20, kXe},
      {"generic-gpu", false, 16, 4, 64, 32, 16 << 10, 1 << 20},
      {"cpu-sse", true, 4, 4, 16, 1, 32 << 10, 256 << 10},
      {"cpu-avx2", true, 4, 8, 16, 1, 32 << 10, 512 << 10},
      {"cpu-avx512", true, 4, 16, 32, 1, 32 << 10, 1 << 20},
      {"cpu-zen4", true, 4, 16, 32, 1, 32 << 10, 1 << 20},
      {"cpu-neon", true, 4, 4, 32, 1, 64 << 10, 512 << 10},
  };
}

}  // namespace

std::vector<std::string> family_names() { return map_to_vector(families(), &Family::name); }

Family find_family(std::string_view name) {
  for (const Family& family : families()) {
    if (family.name == name) return family;
  }
  fail("unknown target '{}'; the targets are {}", name, fmt::join(family_names(), ", "));
}

}  // namespace gingham::ir
