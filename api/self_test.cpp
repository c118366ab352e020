#include "api/self_test.h"

#include <chrono>
#include <cmath>

#include "ir/build.h"
#include "ir/reference.h"
#include "runtime/executor.h"
#include "support/fail.h"

namespace gingham {
namespace {

using namespace ir;

constexpr double kTolerance = 1e-4;
constexpr int64_t kSide = 512;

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
  return compute({m, n}, sum({k}, a(m, k) * b(k, n)));
}

/// A padded convolution, a sum over its columns, a matrix product and a softmax, on sizes that no tile
/// divides.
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
  return {compute({y, n}, exp(scores(y, n)) / total(y))};
}

Tensor network_input() { return pattern({13, 11, 3}, 1); }

Values product(Trace& trace) { return {matmul(trace.inputs()[0], constant(pattern({kSide, kSide}, 4)))}; }

/// Compares the end of `got` with the reference evaluator's answer for `input`.
void check(std::string_view what, const Tensor& got, const Lowering& lowering, const Tensor& input) {
  Trace trace({input});
  const Tensor want = evaluate(trace.graph(lowering(trace)), std::span(&input, 1)).front();
  double difference = 0, norm = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    difference += std::pow(got.real(got.size() - want.size() + i) - want.real(i), 2);
    norm += std::pow(want.real(i), 2);
  }
  const double error = std::sqrt(difference / norm);
  if (!(error <= kTolerance))
    fail<DeviceError>("{} came out wrong, with a relative error of {:.2g}", what, error);
}

/// The shortest of a few runs, in seconds.
double best_time(runtime::Executor& executor, const Tensor& input) {
  using Clock = std::chrono::steady_clock;
  double best = INFINITY, spent = 0;
  for (int run = 0; run < 5 && spent < 0.05; ++run) {
    const Clock::time_point start = Clock::now();
    executor.run(std::span(&input, 1));
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

double measure(const std::shared_ptr<devices::Device>& device) {
  const Tensor picture = network_input();
  runtime::Executor small(device, network, {.poison = true});
  check("a small network", small.run(std::span(&picture, 1)).front(), network, picture);

  // An emulator would take minutes over the product.
  constexpr double kSlowSeconds = 0.02, kNetworkOperations = 2.0 * 13 * 11 * 19 * 27;
  if (const double seconds = best_time(small, picture); seconds > kSlowSeconds)
    return 1e-9 * kNetworkOperations / seconds;

  const Tensor matrix = pattern({kSide, kSide}, 5);
  const Tensor last_row =
      Tensor::view(DType::Float32, {1, kSide}, matrix.bytes().last(kSide * sizeof(float)));
  runtime::Executor large(device, product);
  check("a matrix product", large.run(std::span(&matrix, 1)).front(), product, last_row);
  return 2e-9 * kSide * kSide * kSide / best_time(large, matrix);
}

}  // namespace

devices::Verdict run_self_test(const devices::Candidate& device) {
  try {
    return {measure(device.adapter->open(device))};
  } catch (const DeviceError& error) {
    return {0, error.what()};
  }
}

Hash self_test_kernels(const ir::Target& target) {
  Hash hash;
  for (const auto& [lowering, input] :
       {std::pair{&network, network_input()}, {&product, Tensor(DType::Float32, {kSide, kSide})}}) {
    for (const Listing& listing : runtime::list_stages(lowering, std::span(&input, 1), target)) {
      if (listing.file_name.ends_with(".cl") || listing.file_name.ends_with(".comp"))
        hash = mix(hash, hash_text(listing.text));
    }
  }
  return hash;
}

}  // namespace gingham
