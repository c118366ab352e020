#include "api/driver_test/self_test.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "api/batch_split.h"
#include "ir/build.h"
#include "ir/reference.h"
#include "runtime/executor.h"
#include "support/fail.h"

namespace gingham {
namespace {

using namespace ir;

constexpr double kTolerance = 1e-4;
constexpr int64_t kSide = 512, kSmallSide = 17, kGpuSide = 1024;

/// What the slowest GPUs do in about 50 ms.
constexpr int64_t kSlowGpuWork = 250'000'000;

struct WrongAnswer : DeviceError {
  using DeviceError::DeviceError;
};

/// Values in [-0.5, 0.5) with no short period.
Tensor pattern(const Shape& shape, uint32_t state) {
  Tensor tensor(DType::Float32, shape);
  for (float& value : tensor.mutable_values<float>()) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>(state >> 8) * 0x1p-24f - 0.5f;
  }
  return tensor;
}

Value matmul(const Value& a, const Value& b) {
  const Axis m{a.dim(0)}, n{b.dim(1)}, k{a.dim(1)};
  return compute({m, n}, sum({k}, cast(DType::Float32, a(m, k)) * cast(DType::Float32, b(k, n))));
}

/// A padded convolution, a sum over its columns, a matrix product and a softmax, on sizes that no tile
/// divides. Beside them, a large product for timing. As one graph they cost a driver one compilation.
Values network(Trace& trace) {
  const Value& picture = trace.inputs()[0];
  const Value weights = constant(pattern({3, 3, 3, 19}, 2));
  const Axis y{13}, x{11}, f{19}, i{3}, j{3}, c{3};
  const Value features =
      compute({y, x, f}, sum({i, j, c}, picture(y + i - 1, x + j - 1, c) * weights(i, j, c, f)));
  const Value rows = compute({y, f}, sum({x}, features(y, x, f) * features(y, x, f)));
  const Value scores = matmul(rows, constant(pattern({19, 7}, 3)));
  const Axis n{7};
  const Value total = compute({y}, sum({n}, exp(scores(y, n))));
  const Value& matrix = trace.inputs()[1];
  const int64_t side = fixed(matrix.dim(1));
  return {compute({y, n}, exp(scores(y, n)) / total(y)), matmul(matrix, constant(pattern({side, side}, 4)))};
}

std::vector<Tensor> network_inputs(int64_t side) {
  return {pattern({13, 11, 3}, 1), pattern({side, side}, 5)};
}

/// Compares the end of `got` with `want`.
void check(std::string_view what, const Tensor& got, const Tensor& want) {
  double difference = 0, norm = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    difference += std::pow(got.real(got.size() - want.size() + i) - want.real(i), 2);
    norm += std::pow(want.real(i), 2);
  }
  const double error = std::sqrt(difference / norm);
  if (!(error <= kTolerance))
    fail<WrongAnswer>("{} came out wrong, with a relative error of {:.2g}", what, error);
}

double gflops(int64_t side, double seconds) { return 2e-9 * std::pow(side, 3) / seconds; }

/// On a GPU the transfers would take far longer than the product, so it times that kernel itself if it can.
double time_once(runtime::Executor& executor, std::span<const Tensor> inputs, bool gpu) {
  try {
    if (gpu) return std::ranges::max(executor.profile(inputs));
  } catch (const DeviceError&) {  // If more than its clock is at fault, the run fails too.
  }
  const auto start = std::chrono::steady_clock::now();
  executor.run(inputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The shortest of a few runs, in seconds.
double best_time(runtime::Executor& executor, std::span<const Tensor> inputs, bool gpu) {
  double best = INFINITY, spent = 0;
  for (int run = 0; run < 5 && spent < 0.05; ++run) {
    const double seconds = time_once(executor, inputs, gpu);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

/// Checks the network, and returns its seconds.
double measure(const std::shared_ptr<devices::Device>& device, int64_t side) {
  const std::vector<Tensor> inputs = network_inputs(side);
  runtime::Executor executor(device, network);
  const std::vector<Tensor> got = executor.run(inputs);
  // The reference evaluator has time for only the last row of the large product.
  const std::vector sample{inputs[0], take_rows(std::span(inputs).last(1), side - 1, 1)[0]};
  Trace trace(sample);
  const std::vector<Tensor> want = evaluate(trace.graph(network(trace)), sample);
  check("a small network", got[0], want[0]);
  check("a matrix product", got[1], want[1]);
  return best_time(executor, inputs, side == kGpuSide);
}

}  // namespace

devices::TestResult run_self_test(devices::Candidate device) {
  device.target.features.matrix_units = false;
  // Until this test has run, nothing is known of the speed of a GPU that the catalog lacks.
  if (int64_t& work = device.target.limits.submission_work; device.target.family.name == "generic-gpu")
    work = std::min(work, kSlowGpuWork);
  const std::shared_ptr<devices::Device> open = device.adapter->open(device);
  try {
    if (device.type == devices::Type::Cpu && device.tier != devices::Tier::Supported) {
      // It may be an emulator, which would take minutes over the large product.
      constexpr double kSlowSeconds = 0.02;
      if (const double seconds = measure(open, kSmallSide); seconds > kSlowSeconds)
        return {gflops(kSmallSide, seconds)};
    }
    const int64_t side = device.type == devices::Type::Cpu ? kSide : kGpuSide;
    return {gflops(side, measure(open, side))};
  } catch (const WrongAnswer& error) {
    return {0, error.what()};
  }
}

devices::TestResult test_matrix_units(const devices::Candidate& device) {
  // A driver may claim a shape that it gets wrong, or sum in float16, which this product is long enough to
  // show.
  const Lowering product = [](Trace& trace) -> Values {
    return {matmul(trace.inputs()[0], trace.inputs()[1])};
  };
  const std::vector inputs{pattern({60, 120}, 6).cast(DType::Float16),
                           pattern({120, 56}, 7).cast(DType::Float16)};
  // On one slow unit, nothing beats the matrices.
  Target target =
      device.target.family.cpu ? devices::retarget(device.target, "nvidia-ampere") : device.target;
  target.family.compute_units = 1;
  target.family.unit.lanes = 8;
  runtime::Executor executor(device.adapter->open(device), product, {.target = target});
  if (executor.prepare(inputs).kernels[0].schedule.find("matrices") == std::string::npos)
    return {0, "no kernel with them fits the device"};
  try {
    Trace trace(inputs);
    check("a float16 product", executor.run(inputs)[0], evaluate(trace.graph(product(trace)), inputs)[0]);
    return {};
  } catch (const WrongAnswer& error) {
    return {0, error.what()};
  }
}

Hash self_test_kernels(const ir::Target& target) {
  Hash hash;
  for (const Listing& listing : runtime::list_stages(network, network_inputs(kSide), target)) {
    if (listing.file_name.starts_with("kernel")) hash = mix(hash, hash_text(listing.text));
  }
  return hash;
}

}  // namespace gingham
