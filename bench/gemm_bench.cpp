// The generated matrix product beside the device's measured limits and CLBlast, with all operands on the
// device.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_TARGET_OPENCL_VERSION 120
#include <benchmark/benchmark.h>
#include <clblast.h>

#include <CL/opencl.hpp>
#include <algorithm>
#include <numeric>

#include "devices/open.h"
#include "devices/peaks.h"
#include "frontend/ops/matmul.h"
#include "runtime/executor.h"
#include "timing.h"

namespace gingham {
namespace {

using Device = std::shared_ptr<devices::Device>;

void count(benchmark::State& state, const char* name, double each) {
  state.counters[name] = benchmark::Counter(each, benchmark::Counter::kIsIterationInvariantRate);
}

void peaks(benchmark::State& state, const Device& device) {
  for ([[maybe_unused]] auto run : state) {
    state.counters["flops"] = devices::measure_flops(*device);
    state.counters["bytes_per_second"] = devices::measure_bandwidth(*device);
  }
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
  std::vector<double> shares;
  for ([[maybe_unused]] auto run : state) {
    const std::vector<double> kernels = executor.profile(inputs);
    const double seconds = std::accumulate(kernels.begin(), kernels.end(), 0.0);
    state.SetIterationTime(seconds);
    shares.push_back(gemm_operations(size) / seconds / devices::measure_flops(*device));
  }
  count(state, "flops", gemm_operations(size));
  state.counters["share_of_peak"] = median(shares);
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
  benchmark::RegisterBenchmark("peaks", peaks, device)->Iterations(1);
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
