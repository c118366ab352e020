// Times products, convolutions, attention and whole networks on one device, beside CLBlast if that is an
// OpenCL one. Usage: gpu_bench DEVICE CASE...; gpu_cases.h lists the cases, and
// tools/bundle/pytorch.py has their twins. It prints a line "case, contestant, milliseconds" for each, and
// with GINGHAM_KERNELS set also each kernel's time. Single layers are timed on the device, and networks from
// the host, transfers included.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "clblast_peer.h"
#include "devices/open.h"
#include "gpu_cases.h"
#include "runtime/executor.h"
#include "support/fail.h"
#include "support/os/system.h"
#include "timing.h"

namespace gingham {
namespace {

/// The median of about a quarter of a second of measurements, after one that is not counted.
double size_hint(const std::function<double()>& measure) {
  measure();
  std::vector<double> all;
  for (double spent = 0; all.size() < 3 || spent < 250;)
    spent += milliseconds([&] { all.push_back(measure()); });
  return median(all);
}

void report(std::string_view name, std::string_view contestant, double time) {
  fmt::print("{}\t{}\t{:.3f}\n", name, contestant, time);
  std::fflush(stdout);
}

void print_kernels(runtime::Executor& executor, std::span<const Tensor> inputs) {
  const std::vector<KernelReport> kernels = executor.prepare(inputs).kernels;
  std::vector<double> least = executor.profile(inputs);
  for (int run = 0; run < 10; ++run)
    std::ranges::transform(least, executor.profile(inputs), least.begin(), std::ranges::min);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const auto rate = [&](int64_t amount) { return static_cast<double>(amount) / least[i] / 1e9; };
    fmt::print("{:4} {:8.1f} us {:7.0f} GFLOP/s {:5.0f} GB/s  {} {}\n", i, 1e6 * least[i],
               rate(kernels[i].operations), rate(kernels[i].bytes_moved), kernels[i].kind,
               kernels[i].schedule);
  }
}

void time_case(const devices::Description& device, std::string_view name) {
  const Case timed = make_case(name);
  runtime::Executor executor(device.adapter->open(device), timed.lowering(), {.floats = timed.floats});
  if (const Tensor result = executor.run(timed.inputs)[0]; !std::isfinite(result.real(result.size() - 1)))
    fail("the result is not finite");
  const auto measure = [&] {
    if (timed.network) return milliseconds([&] { executor.run(timed.inputs); });
    const std::vector<double> kernels = executor.profile(timed.inputs);
    return 1e3 * std::accumulate(kernels.begin(), kernels.end(), 0.0);
  };
  report(name, devices::name(device.api), size_hint(measure));
  if (environment("GINGHAM_KERNELS")) print_kernels(executor, timed.inputs);
  if (device.api == devices::Api::OpenCL && (name.starts_with("gemm:") || name.starts_with("convolution:")))
    report(name, "clblast", time_clblast(device, timed.inputs[0], size_hint));
}

}  // namespace
}  // namespace gingham

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr,
               "usage: gpu_bench DEVICE CASE..., such as gpu_bench opencl:0 gemm:4096 resnet50:1:224\n");
    return 2;
  }
  int status = 0;
  for (int i = 2; i < argc; ++i) {
    try {
      gingham::time_case(gingham::devices::find_device(argv[1]), argv[i]);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{} on {}: {}\n", argv[i], argv[1], error.what());
      status = 1;
    }
  }
  return status;
}
