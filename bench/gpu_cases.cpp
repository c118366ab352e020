#include "gpu_cases.h"

#include <cmath>
#include <random>

#include "frontend/ops/attention.h"
#include "frontend/ops/elementwise.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "frontend/ops/window.h"
#include "support/fail.h"
#include "support/text.h"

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

Case build_case(std::string_view kind, const Shape& n) {
  if (kind == "gemm" || kind == "gemm16") {
    const auto matrix = [&] {
      return random({n.at(0), n[0]}).cast(kind == "gemm" ? DType::Float32 : DType::Float16);
    };
    return {{matrix(), matrix()}, [](const Values& x) { return matmul(x[0], x[1]); }};
  }
  if (kind == "convolution")
    return {{random({n.at(0), n.at(1), n[1], n.at(2)})},
            [=](const Values& x) { return convolution(x[0], n[2], 3); }};
  if (kind == "dense")
    return {{random({n.at(0), n.at(1)})}, [=](const Values& x) { return dense(x[0], n.at(2)); }};
  if (kind == "layer")
    return {{random({n.at(0), n.at(1), n[1], n.at(2)})},
            [=](const Values& x) { return convolution(x[0], n.at(3), n.at(4), n.at(5)); }};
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

}  // namespace

Case make_case(std::string_view name) {
  const std::vector<std::string_view> words = split(name, ':');
  Shape sizes;
  for (size_t i = 1; i < words.size(); ++i) sizes.push_back(std::stoll(std::string(words[i])));
  Case made = build_case(split(words.at(0), '/').at(0), sizes);
  if (words[0].ends_with("/fp16")) made.floats = DType::Float16;
  return made;
}

}  // namespace gingham
