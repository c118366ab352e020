#include "clblast_peer.h"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>

#include <CL/opencl.hpp>

#include "support/fail.h"
#include "support/text.h"
#include "timing.h"

namespace gingham {
namespace {

using namespace clblast;

cl::Device opencl_device(std::string_view name) {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> all;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &all);
    for (const cl::Device& device : all) {
      if (trim(device.getInfo<CL_DEVICE_NAME>()) == name) return device;
    }
  }
  fail("OpenCL does not list {} again", name);
}

/// Threads each way, sums of a thread each way, and the depth of a chunk.
struct Tiling {
  size_t down, across, rows, columns, chunk;
};

void use_tiling(const cl::Device& device, const Tiling& tiling) {
  const auto [down, across, rows, columns, chunk] = tiling;
  OverrideParameters(device(), "Xgemm", Precision::kSingle,
                     {{"MDIMC", down},
                      {"MDIMA", down},
                      {"MWG", down * rows},
                      {"NDIMC", across},
                      {"NDIMB", across},
                      {"NWG", across * columns},
                      {"KWG", chunk},
                      {"KWI", 2},
                      {"VWM", 4},
                      {"VWN", 4},
                      {"SA", 1},
                      {"SB", 1},
                      {"STRM", 1},
                      {"STRN", 1},
                      {"GEMMK", 0},
                      {"KREG", 1}});
}

}  // namespace

double time_clblast(const devices::Description& device, const Tensor& input, const Repeat& repeat) {
  constexpr int kQueued = 4;
  const cl::Device handle = opencl_device(device.name);
  const cl::Context context(handle);
  cl::CommandQueue queue(context);
  const std::vector<size_t> n(input.shape().begin(), input.shape().end());
  const auto values = input.values<float>();
  const auto buffer = [&](size_t count) {
    std::vector<float> filling(count);
    for (size_t i = 0; i < count; ++i) filling[i] = values[i % values.size()];
    return cl::Buffer(queue, filling.begin(), filling.end(), false);
  };
  const cl::Buffer a = buffer(values.size()), b = buffer(n.size() == 2 ? values.size() : 9 * n[3] * n[3]),
                   c = buffer(values.size());
  const auto launch = [&] {
    return n.size() == 2 ? Gemm(Layout::kRowMajor, Transpose::kNo, Transpose::kNo, n[0], n[0], n[0], 1.F, a(),
                                0, n[0], b(), 0, n[0], 0.F, c(), 0, n[0], &queue())
                         : Convgemm<float>(KernelMode::kCrossCorrelation, n[3], n[1], n[2], 3, 3, 1, 1, 1, 1,
                                           1, 1, n[3], n[0], a(), 0, b(), 0, c(), 0, &queue());
  };
  const auto measure = [&] {
    return milliseconds([&] {
             for (int i = 0; i < kQueued; ++i) {
               if (const auto status = launch(); status != StatusCode::kSuccess)
                 fail("CLBlast failed with status {}", static_cast<int>(status));
             }
             queue.finish();
           }) /
           kQueued;
  };
  double best = repeat(measure);
  for (const Tiling tiling : {Tiling{16, 16, 8, 8, 16},
                              {16, 16, 8, 8, 32},
                              {16, 8, 8, 8, 16},
                              {8, 8, 8, 8, 16},
                              {16, 8, 8, 16, 16}}) {
    if (n.size() != 2 || device.type == devices::Type::Cpu) break;
    use_tiling(handle, tiling);
    // A card may be too small for it.
    if (launch() == StatusCode::kSuccess) best = std::min(best, repeat(measure));
  }
  ClearCache();
  return best;
}

}  // namespace gingham
