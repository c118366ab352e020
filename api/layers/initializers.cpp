#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "api/layers/state.h"
#include "ir/index/symbols.h"

namespace gingham::layers {
namespace {

using Method = Initializer::Method;
using Fan = Initializer::Fan;

/// The standard deviation of a unit normal that is cut off at ±2.
constexpr double kTruncatedDeviation = 0.87962566103423978;

/// The standard library's distributions differ between its implementations, so a seed would too.
class Source {
 public:
  explicit Source(uint64_t seed) : engine_(seed) {}

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  double normal(double limit = INFINITY) {
    while (true) {
      const double radius = std::sqrt(-2 * std::log1p(-uniform()));
      const double value = radius * std::cos(2 * std::numbers::pi * uniform());
      if (std::abs(value) <= limit) return value;
    }
  }

 private:
  std::mt19937_64 engine_;
};

/// Row-major, with orthonormal rows or columns, whichever are fewer.
std::vector<double> orthogonal(int64_t rows, int64_t columns, Source& source) {
  std::vector<std::vector<double>> basis;
  std::vector<double> matrix(rows * columns);
  for (int64_t i = 0; i < std::min(rows, columns); ++i) {
    std::vector<double> next(std::max(rows, columns));
    for (double& value : next) value = source.normal();
    for (const std::vector<double>& earlier : basis) {
      const double overlap = std::inner_product(next.begin(), next.end(), earlier.begin(), 0.0);
      for (size_t j = 0; j < next.size(); ++j) next[j] -= overlap * earlier[j];
    }
    const double length = std::sqrt(std::inner_product(next.begin(), next.end(), next.begin(), 0.0));
    for (size_t j = 0; j < next.size(); ++j)
      matrix[rows < columns ? i * columns + j : j * columns + i] = next[j] /= length;
    basis.push_back(std::move(next));
  }
  return matrix;
}

Tensor draw(const Initializer& initializer, const Shape& shape, uint64_t seed) {
  Tensor tensor(DType::Float32, shape);
  if (tensor.size() == 0) return tensor;
  Source source(initializer.seed.value_or(seed));
  const int64_t columns = shape.empty() ? 1 : shape.back(), rows = tensor.size() / columns;
  const auto fan_in = static_cast<double>(shape.size() < 2 ? columns : rows);
  const auto fan_out =
      static_cast<double>(shape.size() < 2 ? columns : tensor.size() / shape[shape.size() - 2]);
  double spread = initializer.spread;
  if (initializer.fan != Fan::None)
    spread /= std::sqrt(initializer.fan == Fan::In ? fan_in : (fan_in + fan_out) / 2);

  const Method method = initializer.method;
  const std::vector<double> matrix =
      method == Method::Orthogonal ? orthogonal(rows, columns, source) : std::vector<double>{};
  const auto unit = [&](int64_t position) {
    switch (method) {
      case Method::Uniform: return 2 * source.uniform() - 1;
      case Method::Normal: return source.normal();
      case Method::TruncatedNormal: return source.normal(2);
      case Method::Orthogonal: return matrix[position];
      default: return 0.0;
    }
  };
  for (int64_t i = 0; float& value : tensor.mutable_values<float>())
    value = static_cast<float>(initializer.mean + spread * unit(i++));
  return tensor;
}

Initializer usual_initializer(const std::string& weight) {
  if (weight == "recurrent_kernel") return Orthogonal();
  if (weight.ends_with("kernel")) return GlorotUniform();
  if (weight.ends_with("embeddings")) return RandomUniform();
  const bool ones = weight == "gamma" || weight == "scale" || weight.ends_with("variance") ||
                    weight == "concat_score_weight";
  return ones ? Ones() : Zeros();
}

Initializer scaled_uniform(double variance, Fan fan, Seed seed) {
  return {Method::Uniform, 0, std::sqrt(3 * variance), fan, seed};
}

Initializer scaled_normal(double variance, Fan fan, Seed seed) {
  return {Method::TruncatedNormal, 0, std::sqrt(variance) / kTruncatedDeviation, fan, seed};
}

}  // namespace

Initializer RandomUniform(double minval, double maxval, Seed seed) {
  return {Method::Uniform, (minval + maxval) / 2, (maxval - minval) / 2, Fan::None, seed};
}
Initializer RandomNormal(double mean, double stddev, Seed seed) {
  return {Method::Normal, mean, stddev, Fan::None, seed};
}
Initializer TruncatedNormal(double mean, double stddev, Seed seed) {
  return {Method::TruncatedNormal, mean, stddev, Fan::None, seed};
}
Initializer GlorotUniform(Seed seed) { return scaled_uniform(1, Fan::Average, seed); }
Initializer GlorotNormal(Seed seed) { return scaled_normal(1, Fan::Average, seed); }
Initializer HeUniform(Seed seed) { return scaled_uniform(2, Fan::In, seed); }
Initializer HeNormal(Seed seed) { return scaled_normal(2, Fan::In, seed); }
Initializer LecunUniform(Seed seed) { return scaled_uniform(1, Fan::In, seed); }
Initializer LecunNormal(Seed seed) { return scaled_normal(1, Fan::In, seed); }
Initializer Orthogonal(double gain, Seed seed) { return {Method::Orthogonal, 0, gain, Fan::None, seed}; }

Tensor draw_weight(const Layer::State& owner, const frontend::layers::Weight& weight, uint64_t seed) {
  auto chosen = owner.initializers.find(weight.name);
  if (weight.name.ends_with("wise_kernel")) chosen = owner.initializers.find("kernel");
  Tensor tensor = draw(chosen == owner.initializers.end() ? usual_initializer(weight.name) : chosen->second,
                       ir::fixed(weight.value.shape()), seed);
  const frontend::layers::Layer& layer = *owner.layer;
  if (weight.name == "bias" && layer.class_name.find("LSTM") != std::string::npos &&
      layer["unit_forget_bias"].flag(true)) {
    for (int64_t i = tensor.size() / 4; i < tensor.size() / 2; ++i) tensor.set_real(i, 1);
  }
  return tensor;
}

}  // namespace gingham::layers
