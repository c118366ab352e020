#include <cmath>
#include <numbers>

#include "frontend/onnx/operators/table.h"
#include "frontend/ops/matmul.h"

namespace gingham::frontend::onnx {
namespace {

/// sin(2π * part / whole). The angle is reduced in integers, which keeps the zeros exact and the rest
/// accurate.
Expr sine_of_turn(DType dtype, const Expr& part, const Expr& whole) {
  const Expr halves = part % whole * 2, rest = halves % whole;
  const Expr value = sin(ir::cast(dtype, min(rest, whole - rest)) / whole * std::numbers::pi);
  return select(halves < whole, value, -value);
}

Expr cosine_of_turn(DType dtype, const Expr& part, const Expr& whole) {
  return sine_of_turn(dtype, part % whole * 4 + whole, whole * 4);
}

/// The discrete Fourier transform along `axis` as a product with its matrix. The last axis of `x` holds the
/// real part, and the imaginary one if there is any.
Value fourier(const Value& x, int axis, const Expr& length, bool inverse, bool one_sided) {
  constexpr int64_t kLongest = 1 << 15;
  require_float(x, "the signal");
  if (axis == x.rank() - 1 || holds(x.dim(-1) > 2))
    fail("the last axis must hold the real and imaginary parts");
  if (holds((length < 1) | (length > kLongest))) {
    fail("a transform of length {} is not supported; it must be from 1 to {}", ir::typical(length), kLongest);
  }
  const Value signal = move_axis(widen(x), axis, -2);
  const DType dtype = signal.dtype();
  const bool to_real = inverse && one_sided;
  const Axis from{min(signal.dim(-2), to_real ? length / 2 + 1 : length)}, from_part{x.dim(-1)};
  const Axis to{one_sided && !inverse ? length / 2 + 1 : length}, to_part{to_real ? 1 : 2};
  const Expr sine = sine_of_turn(dtype, from * to, length);
  Expr entry = select(eq(from_part, to_part), cosine_of_turn(dtype, from * to, length),
                      select(eq(from_part, inverse ? 0 : 1), sine, -sine));
  // Each frequency but 0 and the highest also stands for its mirror image.
  if (to_real) entry = select(eq(from * 2 % length, 0), entry, entry * 2.0);
  const Value y = einsum("...np,npkq->...kq", {narrow(signal, -2, 0, from.extent()),
                                               ir::compute({from, from_part, to, to_part}, entry)});
  const auto finish = [&](const Expr& e) { return ir::cast(x.dtype(), inverse ? e / length : e); };
  return move_axis(map(y, finish), -2, axis);
}

Value dft(Call& c) {
  const int rank = c[0].rank();
  const int axis =
      c.opset() < 20 ? c.axis(rank, 1) : normalize_axis(c.has(2) ? ir::fixed(c.size(2)) : -2, rank);
  const bool inverse = c.flag("inverse"), one_sided = c.flag("onesided");
  const Expr natural = inverse && one_sided ? (c[0].dim(axis) - 1) * 2 : c[0].dim(axis);
  return fourier(c[0], axis, c.has(1) ? c.size(1) : natural, inverse, one_sided);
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
  return fourier(frames, 2, length, false, c.flag("onesided", true));
}

/// a - b * cos(θ) + c * cos(2θ).
Value cosine_window(Call& c, double constant, double first, double second) {
  const Axis i{c.size(0)};
  const Expr period = max(i.extent() - (c.flag("periodic", true) ? 0 : 1), 1);
  const Expr value = constant - cosine_of_turn(DType::Float32, i, period) * first +
                     cosine_of_turn(DType::Float32, i * 2, period) * second;
  return ir::compute({i}, ir::cast(c.dtype("output_datatype", DType::Float32), value));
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
