#include "devices/peaks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

namespace gingham::devices {
namespace {

/// A kernel over one buffer `x` of `gingham_vector`, in what OpenCL C and GLSL have in common.
class Probe {
 public:
  explicit Probe(Device& device)
      : device_(device),
        target_(device.target()),
        glsl_(target_.language == ir::Language::Glsl),
        width(glsl_ ? 4 : target_.family.vector_width),
        // A CPU's Vulkan driver fills its vectors with threads.
        threads(target_.family.cpu && !glsl_ ? 1 : 64),
        groups(static_cast<int>(std::bit_ceil(32U * target_.family.compute_units))) {}

  /// The least of many runs, since a core may be taken away for some. The body knows its `group` and its
  /// `thread`.
  double seconds(const std::string& body, size_t bytes) const {
    constexpr int kRuns = 4;
    constexpr double kSeconds = 0.12;
    const std::string source =
        glsl_ ? fmt::format(
                    "#version 450\n#define gingham_vector vec4\nlayout(local_size_x = {}) in;\n"
                    "layout(binding = 0, std430) buffer X {{ vec4 x[]; }};\nvoid main() {{\n"
                    "int group = int(gl_WorkGroupID.x), thread = int(gl_LocalInvocationID.x);\n{}\n}}\n",
                    threads, body)
              : fmt::format(
                    "typedef float{} gingham_vector;\n{}kernel void gingham_kernel(global gingham_vector* x, "
                    "ulong offset) {{\nint group = get_group_id(0), thread = get_local_id(0);\n{}\n}}\n",
                    width > 1 ? std::to_string(width) : "",
                    target_.family.cpu ? "__attribute__((min_vector_width(512))) " : "", body);
    const auto programs = device_.compile(std::array{KernelSource{source, 1, 0, threads}});
    const std::unique_ptr<Buffer> buffer = device_.allocate(bytes);
    device_.fill(*buffer, 0, bytes, [](std::span<std::byte> all) { std::ranges::fill(all, std::byte{0}); });
    const Dispatch dispatch{
        programs[0].get(), {{buffer.get(), 0, bytes, true}}, {}, {static_cast<uint32_t>(groups), 1, 1}};
    std::vector<double> all = device_.time(std::vector(kRuns, dispatch));
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(kSeconds);
    while (std::chrono::steady_clock::now() < end) all.push_back(device_.time(std::array{dispatch})[0]);
    return std::ranges::min(all);
  }

 private:
  Device& device_;
  const ir::Target& target_;
  bool glsl_;

 public:
  const int width, threads, groups;
};

}  // namespace

double measure_flops(Device& device) {
  constexpr int kChains = 12;
  const Probe probe(device);
  // Milliseconds on a core, and within the loop limits of Vulkan drivers.
  const int rounds = probe.threads == 1 ? 50'000 : 4'000, threads = probe.groups * probe.threads;
  std::string start = "gingham_vector a = x[0], b = x[1];", round, total = "a";
  for (int i = 0; i < kChains; ++i) {
    start += fmt::format("gingham_vector s{} = x[thread + {}];", i, i + 2);
    round += fmt::format("s{0} = s{0} * a + b;", i);
    total += fmt::format(" + s{}", i);
  }
  const int first = probe.threads + kChains + 2;
  const std::string body =
      fmt::format("{}\nfor (int i = 0; i < {}; ++i) {{ {} }}\nx[{} + group * {} + thread] = {};", start,
                  rounds, round, first, probe.threads, total);
  return 2.0 * kChains * rounds * probe.width * threads /
         probe.seconds(body, sizeof(float) * probe.width * (first + threads));
}

double measure_bandwidth(Device& device) {
  const ir::Limits& limits = device.target().limits;
  const size_t bytes =
      std::bit_floor<size_t>(std::min({int64_t{256} << 20, limits.binding_bytes, limits.allocation_bytes}));
  const Probe probe(device);
  // Each group reads four streams, since one leaves a core's prefetcher idle.
  const size_t stream = bytes / (sizeof(float) * probe.width) / probe.groups / 4;
  const std::string body = fmt::format(
      "int n = {0}, first = 4 * n * group + thread;\ngingham_vector s = x[first];\n"
      "for (int i = first; i < first + n; i += {1}) s += x[i] + x[i + n] + x[i + 2 * n] + x[i + 3 * n];\n"
      "x[first] = s;",
      stream, probe.threads);
  return static_cast<double>(bytes) / probe.seconds(body, bytes);
}

}  // namespace gingham::devices
