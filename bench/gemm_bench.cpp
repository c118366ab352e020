// The generated matrix product beside the device's measured limits and CLBlast, with all operands on the
// device.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <benchmark/benchmark.h>
#include <clblast.h>
#include <fmt/core.h>

#include <CL/opencl.hpp>
#include <algorithm>
#include <numeric>

#include "devices/open.h"
#include "frontend/ops/matmul.h"
#include "runtime/executor.h"

namespace gingham {
namespace {

using Device = std::shared_ptr<devices::Device>;

/// Runs a kernel over one buffer, and gives the seconds of each run.
class Probe {
 public:
  Probe(const Device& device, const std::string& body, size_t bytes, uint32_t groups_per_unit)
      : device_(device), buffer_(device->allocate(bytes)) {
    const ir::Family& family = device->target().family;
    const int group_size = family.cpu ? 1 : 64;
    const std::string source = fmt::format(
        "typedef float{} gingham_vector;\n{}kernel void gingham_kernel(global gingham_vector* x, ulong "
        "offset) {{ {} }}",
        family.vector_width, family.cpu ? "__attribute__((min_vector_width(512))) " : "", body);
    programs_ = device->compile(std::array{devices::KernelSource{source, 1, 0, group_size}});
    device->fill(*buffer_, 0, bytes, [](std::span<std::byte> all) { std::ranges::fill(all, std::byte{0}); });
    dispatch_ = {programs_[0].get(),
                 {{buffer_.get(), 0, bytes, true}},
                 {},
                 {groups_per_unit * family.compute_units, 1, 1}};
    lanes_ = static_cast<double>(dispatch_.groups[0]) * group_size * family.vector_width;
    seconds();
  }

  double seconds() { return device_->time(std::array{dispatch_})[0]; }
  double lanes() const { return lanes_; }

 private:
  Device device_;
  std::unique_ptr<devices::Buffer> buffer_;
  std::vector<std::unique_ptr<devices::Program>> programs_;
  devices::Dispatch dispatch_;
  double lanes_ = 0;
};

/// Independent chains of multiply-adds in registers.
class FmaPeak : public Probe {
 public:
  explicit FmaPeak(const Device& device) : Probe(device, body(), 64 << 20, 32) {}
  double operations() const { return 2.0 * kChains * kRounds * lanes(); }

 private:
  static constexpr int kChains = 12, kRounds = 50000;

  static std::string body() {
    std::string start = "gingham_vector a = x[0], b = x[1];", round, total = "a";
    for (int i = 0; i < kChains; ++i) {
      start += fmt::format("gingham_vector s{} = x[{}];", i, i + 2);
      round += fmt::format("s{0} = s{0} * a + b;", i);
      total += fmt::format(" + s{}", i);
    }
    return fmt::format("{} for (int i = 0; i < {}; ++i) {{ {} }} x[{} + get_global_id(0)] = {};", start,
                       kRounds, round, kChains + 2, total);
  }
};

void count(benchmark::State& state, const char* name, double each) {
  state.counters[name] = benchmark::Counter(each, benchmark::Counter::kIsIterationInvariantRate);
}

void fma_peak(benchmark::State& state, const Device& device) {
  FmaPeak peak(device);
  for ([[maybe_unused]] auto run : state) state.SetIterationTime(peak.seconds());
  count(state, "flops", peak.operations());
}

/// Reads a buffer far larger than any cache.
void bandwidth(benchmark::State& state, const Device& device) {
  constexpr size_t kBytes = size_t{512} << 20;
  Probe reader(
      device,
      fmt::format(
          "size_t n = {} / sizeof(gingham_vector) / get_num_groups(0) / 4, first = 4 * n * get_group_id(0);"
          "gingham_vector s = 0; for (size_t i = first + get_local_id(0); i < first + n; i += "
          "get_local_size(0))"
          "s += x[i] + x[i + n] + x[i + 2 * n] + x[i + 3 * n]; x[first + get_local_id(0)] = s;",
          kBytes),
      kBytes, 16);
  for ([[maybe_unused]] auto run : state) state.SetIterationTime(reader.seconds());
  count(state, "bytes", kBytes);
}

double gemm_operations(int64_t size) { return 2.0 * static_cast<double>(size * size * size); }

void generated_gemm(benchmark::State& state, const Device& device) {
  const int64_t size = state.range(0);
  const Tensor matrix({size, size}, std::vector<float>(size * size, 0.5F));
  const std::vector inputs{matrix, matrix};
  runtime::Executor executor(device, [](ir::Trace& trace) {
    return ir::Values{frontend::ops::matmul(trace.inputs()[0], trace.inputs()[1])};
  });
  if (executor.run(inputs)[0].real(size * size - 1) != static_cast<double>(size) / 4)
    return state.SkipWithError("wrong result");
  // The peak is measured in turn with the product, so that both meet the same noise.
  FmaPeak peak(device);
  std::vector<double> shares;
  for ([[maybe_unused]] auto run : state) {
    const std::vector<double> kernels = executor.profile(inputs);
    const double seconds = std::accumulate(kernels.begin(), kernels.end(), 0.0);
    state.SetIterationTime(seconds);
    shares.push_back(gemm_operations(size) / seconds / (peak.operations() / peak.seconds()));
  }
  std::ranges::sort(shares);
  count(state, "flops", gemm_operations(size));
  state.counters["share_of_peak"] = shares[shares.size() / 2];
}

void clblast_gemm(benchmark::State& state) {
  const auto size = static_cast<size_t>(state.range(0));
  std::vector<cl::Device> all;
  cl::Platform::getDefault().getDevices(CL_DEVICE_TYPE_ALL, &all);
  const cl::Context context(std::ranges::max(
      all, {}, [](const cl::Device& device) { return device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(); }));
  cl::CommandQueue queue(context);
  const std::vector<float> matrix(size * size, 0.5F);
  const cl::Buffer a(context, matrix.begin(), matrix.end(), true),
      b(context, matrix.begin(), matrix.end(), true);
  const cl::Buffer c(context, matrix.begin(), matrix.end(), false);
  const auto multiply = [&] {
    const auto status =
        clblast::Gemm(clblast::Layout::kRowMajor, clblast::Transpose::kNo, clblast::Transpose::kNo, size,
                      size, size, 1.F, a(), 0, size, b(), 0, size, 0.F, c(), 0, size, &queue());
    queue.finish();
    return status == clblast::StatusCode::kSuccess;
  };
  if (!multiply()) return state.SkipWithError("CLBlast failed");
  for ([[maybe_unused]] auto run : state) multiply();
  count(state, "flops", gemm_operations(state.range(0)));
  clblast::ClearCache();
}

}  // namespace
}  // namespace gingham

int main(int argc, char** argv) {
  using namespace gingham;
  benchmark::Initialize(&argc, argv);
  benchmark::SetDefaultTimeUnit(benchmark::kMillisecond);
  const Device device = devices::open_device("opencl:0");
  benchmark::RegisterBenchmark("fma_peak", fma_peak, device)->UseManualTime();
  benchmark::RegisterBenchmark("bandwidth", bandwidth, device)->UseManualTime();
  benchmark::RegisterBenchmark("generated_gemm", generated_gemm, device)
      ->UseManualTime()
      ->Iterations(40)
      ->Arg(256)
      ->Arg(1000)
      ->Arg(1024)
      ->Arg(2048);
  benchmark::RegisterBenchmark("clblast_gemm", clblast_gemm)->UseRealTime()->Arg(1024);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
