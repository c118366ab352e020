// Times products, convolutions, attention and whole networks on one device, beside CLBlast if that is an
// OpenCL one. Usage: gpu_bench DEVICE CASE...; tools/bundle/run.sh lists the cases, and
// tools/bundle/pytorch.py has their twins. It prints a line "case, contestant, milliseconds" for each, and
// with GINGHAM_KERNELS set also each kernel's time. Single layers are timed on the device, and networks from
// the host, transfers included.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "clblast_peer.h"
#include "devices/open.h"
#include "frontend/ops/attention.h"
#include "frontend/ops/elementwise.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "runtime/executor.h"
#include "support/fail.h"
#include "support/system.h"
#include "support/text.h"
#include "timing.h"

namespace gingham {
namespace {

using namespace frontend::ops;

/// Uniform, with the variance that keeps a sum over `terms` of them near 1.
Tensor random(const Shape& shape, int64_t terms = 1) {
  static std::minstd_rand engine;
  const float largest = std::sqrt(3.F / static_cast<float>(terms));
  std::uniform_real_distribution<float> values(-largest, largest);
  Tensor tensor(DType::Float32, shape);
  for (float& value : tensor.mutable_values<float>()) value = values(engine);
  return tensor;
}

Value biased(const Value& x) { return add_bias(x, ir::constant(random({ir::fixed(x.shape().back())}, 100))); }

Value dense(const Value& x, int64_t units) {
  const int64_t depth = ir::fixed(x.shape().back());
  return biased(matmul(x, ir::constant(random({depth, units}, depth))));
}

Value convolution(const Value& x, int64_t filters, int64_t side, int64_t stride = 1) {
  const int64_t channels = ir::fixed(x.dim(3));
  return biased(
      convolve(x, ir::constant(random({side, side, channels, filters}, side * side * channels)),
               {.strides = {stride, stride}, .before = {side / 2, side / 2}, .after = {side / 2, side / 2}}));
}

/// With its batch norms folded into the convolutions, as the twin has them.
Value resnet50(const Value& picture) {
  Value x = max_pool(map(convolution(picture, 64, 7, 2), relu), {3, 3},
                     {.strides = {2, 2}, .before = {1, 1}, .after = {1, 1}});
  for (const auto& [width, blocks] : {std::pair{64, 3}, {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block) {
      const int stride = block == 0 && width > 64 ? 2 : 1;
      const Value inner = map(convolution(map(convolution(x, width, 1), relu), width, 3, stride), relu);
      x = map(add(convolution(inner, 4 * width, 1), block == 0 ? convolution(x, 4 * width, 1, stride) : x),
              relu);
    }
  }
  return dense(mean(x, {1, 2}), 1000);
}

/// The encoder of BERT-base, after its embeddings.
Value bert(Value x, int64_t layers) {
  const auto normed = [](const Value& y) {
    return layer_norm(y, {-1}, ir::constant(random({768})), ir::constant(random({768})), 1e-12);
  };
  for (int64_t layer = 0; layer < layers; ++layer) {
    const auto heads = [&] { return split_heads(dense(x, 768), 12); };
    x = normed(add(x, dense(merge_heads(attend(heads(), heads(), heads()).output), 768)));
    x = normed(add(x, dense(map(dense(x, 3072), gelu), 768)));
  }
  return x;
}

struct Case {
  std::vector<Tensor> inputs;
  std::function<Value(const Values&)> build;
  bool network = false;
};

Case make_case(std::string_view kind, const Shape& n) {
  if (kind == "gemm" || kind == "gemm16") {
    const auto matrix = [&] {
      return random({n.at(0), n[0]}).cast(kind == "gemm" ? DType::Float32 : DType::Float16);
    };
    return {{matrix(), matrix()}, [](const Values& x) { return matmul(x[0], x[1]); }};
  }
  if (kind == "convolution")
    return {{random({n.at(0), n.at(1), n[1], n.at(2)})},
            [=](const Values& x) { return convolution(x[0], n[2], 3); }};
  if (kind == "attention") {
    const Shape shape{n.at(0), 12, n.at(1), 64};
    return {{random(shape), random(shape), random(shape)},
            [](const Values& x) { return attend(x[0], x[1], x[2]).output; }};
  }
  if (kind == "resnet50")
    return {{random({n.at(0), n.at(1), n[1], 3})}, [](const Values& x) { return resnet50(x[0]); }, true};
  if (kind == "bert")
    return {{random({n.at(0), n.at(1), 768})}, [=](const Values& x) { return bert(x[0], n.at(2)); }, true};
  fail("there is no case '{}'", kind);
}

/// The median of about a quarter of a second of measurements, after one that is not counted.
double typical(const std::function<double()>& measure) {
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
  const std::vector<std::string_view> words = split(name, ':');
  Shape sizes;
  for (size_t i = 1; i < words.size(); ++i) sizes.push_back(std::stoll(std::string(words[i])));
  const bool halves = words.at(0).ends_with("/fp16");
  const Case timed = make_case(split(words[0], '/')[0], sizes);
  runtime::Executor executor(device.adapter->open(device),
                             [&](ir::Trace& trace) { return Values{timed.build(trace.inputs())}; },
                             {.floats = halves ? DType::Float16 : DType::Float32});
  if (const Tensor result = executor.run(timed.inputs)[0]; !std::isfinite(result.real(result.size() - 1)))
    fail("the result is not finite");
  const auto measure = [&] {
    if (timed.network) return milliseconds([&] { executor.run(timed.inputs); });
    const std::vector<double> kernels = executor.profile(timed.inputs);
    return 1e3 * std::accumulate(kernels.begin(), kernels.end(), 0.0);
  };
  report(name, devices::name(device.api), typical(measure));
  if (environment("GINGHAM_KERNELS")) print_kernels(executor, timed.inputs);
  if (device.api == devices::Api::OpenCL && (words[0] == "gemm" || words[0] == "convolution"))
    report(name, "clblast", time_clblast(device, timed.inputs[0], typical));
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
