#include <cmath>

#include "frontend/onnx/operators/table.h"
#include "frontend/ops/fourier.h"

namespace gingham::frontend::onnx {
namespace {

Value dft(Call& c) {
  const int rank = c[0].rank();
  const int axis =
      c.opset() < 20 ? c.axis(rank, 1) : normalize_axis(c.has(2) ? ir::fixed(c.size(2)) : -2, rank);
  const bool inverse = c.flag("inverse"), one_sided = c.flag("onesided");
  const Expr natural = inverse && one_sided ? (c[0].dim(axis) - 1) * 2 : c[0].dim(axis);
  return fourier(c[0], axis, c.has(1) ? c.size(1) : natural, {inverse, one_sided});
}

Value stft(Call& c) {
  const Value x = c[0].rank() == 2 ? unsqueeze(c[0], {2}) : c[0];
  require_rank(x, 3, "the signal");
  const Expr step = c.size(1), length = c.has(3) ? c.size(3) : c.has(2) ? c[2].dim(0) : x.dim(1);
  if (holds((step < 1) | (length > x.dim(1))))
    fail("no frame fits in a signal of the shape {}", describe(x.shape()));
  const Axis batch{x.dim(0)}, frame{(x.dim(1) - length) / step + 1}, place{length}, component{x.dim(2)};
  Value frames = ir::compute({batch, frame, place, component}, x(batch, frame * step + place, component));
  if (c.has(2)) frames = multiply(frames, unsqueeze(c[2], {1}));
  return fourier(frames, 2, length, {.one_sided = c.flag("onesided", true)});
}

/// a - b * cos(θ) + c * cos(2θ).
Value cosine_window(Call& c, double constant, double first, double second) {
  const Axis i{c.size(0)};
  const Expr period = max(i.extent() - (c.flag("periodic", true) ? 0 : 1), 1);
  const DType dtype = c.dtype("output_datatype", DType::Float32);
  const Expr value = constant - cosine_of_turn(DType::Float32, i, period) * first +
                     cosine_of_turn(DType::Float32, i * 2, period) * second;
  return i.extent().as_integer() ? tabulate(dtype, {i}, value) : ir::compute({i}, ir::cast(dtype, value));
}

Value hamming_window(Call& c) {
  if (c.opset() < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c.real("alpha", 0.54), c.real("beta", 0.46), 0);
}

/// Triangular filters between edges that are evenly spaced on the mel scale.
Value mel_weights(Call& c) {
  const int64_t bands = ir::fixed(c.size(0)), length = ir::fixed(c.size(1)), rate = ir::fixed(c.size(2));
  if (bands < 0 || bands > 1 << 20 || rate < 1) fail("there cannot be {} bands at a rate of {}", bands, rate);
  const auto mel = [&](int input) {
    c.scalar(input);  // Refuses any other count of elements.
    return std::log1p(c.floats(input)[0] / 700);
  };
  const double low = mel(3), step = (mel(4) - low) / static_cast<double>(bands + 2);
  Tensor edges(DType::Int32, {bands + 2});
  for (int64_t i = 0; i < edges.size(); ++i) {
    const double hertz = 700 * std::expm1(low + step * static_cast<double>(i));
    edges.set_real(i, std::floor(static_cast<double>(length + 1) * hertz / static_cast<double>(rate)));
  }
  const Axis bin{length / 2 + 1}, band{bands};
  const auto edge = [&](int which) { return ir::cast(DType::Float32, ir::constant(edges)(band + which)); };
  const Expr x = ir::cast(DType::Float32, bin);
  const Expr slope =
      select(x < edge(1), (x - edge(0)) / (edge(1) - edge(0)), (edge(2) - x) / (edge(2) - edge(1)));
  const Expr weight = select(eq(x, edge(1)), 1.0, max(slope, 0.0));
  return ir::compute({bin, band}, ir::cast(c.dtype("output_datatype", DType::Float32), weight));
}

}  // namespace

Table signal_operators() {
  return {
      {"BlackmanWindow", [](Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
      {"DFT", dft},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", mel_weights},
      {"STFT", stft},
  };
}

}  // namespace gingham::frontend::onnx
