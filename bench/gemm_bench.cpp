// The generated matrix product beside the device's measured limits and CLBlast, with all operands on the
// device.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <numeric>

#include "clblast_peer.h"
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
  const int64_t size = state.range(0);
  const Tensor matrix({size, size}, std::vector<float>(size * size, 0.5F));
  const auto repeat = [](const auto& measure) { return median({measure(), measure(), measure()}); };
  for ([[maybe_unused]] auto run : state)
    state.SetIterationTime(time_clblast(devices::find_device("opencl:0"), matrix, repeat) / 1e3);
  count(state, "flops", gemm_operations(size));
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
  benchmark::RegisterBenchmark("clblast_gemm", clblast_gemm)->UseManualTime()->Iterations(1)->Arg(1024);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
