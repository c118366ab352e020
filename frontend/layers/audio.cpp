// Spectrograms.

#include <numbers>

#include "frontend/layers/catalog.h"
#include "frontend/ops/fourier.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"
#include "frontend/ops/window.h"
#include "support/limits.h"

namespace gingham::frontend::layers {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Value power(const Value& real, const Value& imaginary) {
  return ops::zip(real, imaginary, [](const Expr& a, const Expr& b) { return a * a + b * b; });
}

/// The layer stores its windowed waves as weights, which may be trained, so it is a strided convolution.
Outputs stft_spectrogram(Call& call) {
  enum Mode { Log, Magnitude, Density, Real, Imaginary, Angle, Both };
  const int mode = call["mode"].choice({"log", "magnitude", "psd", "real", "imag", "angle", "stft"});
  const int frame = call["frame_length"].size(256);
  const int bins =
      call["fft_length"].size(static_cast<int>(std::bit_ceil(static_cast<unsigned>(frame)))) / 2 + 1;
  const ops::Sliding sliding{
      {call["frame_step"].size(frame / 2)},
      {},
      call["padding"].choice({"valid", "same"}) == 1 ? ops::Padding::SameUpper : ops::Padding::Explicit};
  const bool first = channels_first(call);
  ops::require_rank(call.input(), 3, "the input");
  const Value x = first ? call.input() : ops::to_channels_first(call.input());
  const Value signals = ops::reshape(x, {x.dim(0) * x.dim(1), x.dim(2), 1});
  const auto transform = [&](std::string_view name) {
    return ops::convolve(signals, call.weight(name, {frame, 1, bins}), sliding);
  };
  const Value real = transform(mode == Imaginary ? "imag_kernel" : "real_kernel");
  const Value imaginary = transform(mode == Real ? "real_kernel" : "imag_kernel");

  Value y = real;
  if (mode == Angle) y = ops::zip(imaginary, real, ops::atan2);
  if (mode == Both) y = ops::concat({real, imaginary}, -1);
  if (mode <= Density) y = power(real, imaginary);
  if (mode == Density) y = ops::add(y, ops::pad(ops::slice(y, -1, 1, -1), {0, 0, 1}, {0, 0, 1}));
  if (mode <= Magnitude) y = ops::map(y, [](const Expr& e) { return ir::sqrt(ir::max(e, 1e-7)); });
  if (mode == Log) y = ops::map(y, ir::log);

  y = ops::reshape(y, {x.dim(0), x.dim(1), y.dim(1), y.dim(2)});
  if (call["expand_dims"].flag()) return first ? y : ops::to_channels_last(y);
  y = ops::reshape(ops::move_axis(y, 2, 3), {y.dim(0), y.dim(1) * y.dim(3), y.dim(2)});
  return first ? y : ops::to_channels_last(y);
}

std::vector<Weight> stft_weights(const Layer& layer) {
  std::vector<Weight> weights;
  if (!layer["mode"].is("imag")) weights.push_back({"real_kernel"});
  if (!layer["mode"].is("real")) weights.push_back({"imag_kernel"});
  return weights;
}

/// A periodic window that lies in the middle of a frame of this length.
Value frame_window(Call& call, int length) {
  const int window = call["sequence_length"].size(length), start = (length - window) / 2;
  if (window > length) call["sequence_length"].reject("at most fft_length");
  const double level = !call["window"] ? 1 : call["window"].choice({"hann", "hamming"}) == 0 ? 0.5 : 0.54;
  // TensorFlow's windows of odd length are symmetric.
  const double period = std::max(window - window % 2, 1);
  Tensor weights(DType::Float32, table_shape({length}));
  for (int64_t t = 0; t < window; ++t)
    weights.set_real(start + t, level - (1 - level) * std::cos(kTurn * static_cast<double>(t) / period));
  return ir::constant(weights);
}

/// (bins, bands): triangles, evenly spaced on the mel scale.
Value mel_matrix(Call& call, int64_t bins) {
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const int bands = call["num_mel_bins"].size(128);
  const double nyquist = call["sampling_rate"].real(16000) / 2, low = mel(call["min_freq"].real(20));
  const double spacing = (mel(call["max_freq"].real(std::floor(nyquist))) - low) / (bands + 1);
  Tensor matrix(DType::Float32, table_shape({bins, bands}));
  for (int64_t bin = 1; bin < bins; ++bin) {
    const double place =
        (mel(nyquist * static_cast<double>(bin) / static_cast<double>(bins - 1)) - low) / spacing;
    for (int band = 0; band < bands; ++band) {
      matrix.set_real(bin * bands + band, std::max(0.0, 1 - std::abs(place - (band + 1))));
    }
  }
  return ir::constant(matrix);
}

Outputs mel_spectrogram(Call& call) {
  const Value given = ops::cast(call.input(), DType::Float32);
  const Value x = given.rank() == 1 ? ops::unsqueeze(given, {0}) : given;
  ops::require_rank(x, 2, "the input");
  const int length = call["fft_length"].size(2048);
  const Dims margins{0, length / 2};
  const Value signal = ops::pad(x, margins, margins, ops::PadMode::Reflect);
  const ops::WindowAxis hops =
      ops::place_windows({signal.dim(1)}, {length}, {{call["sequence_stride"].size(512)}})[0];
  const Axis row(x.dim(0)), frame(hops.output), time(length);
  const Value frames = ir::compute({row, frame, time, Axis(1)},
                                   signal(row, hops.source(frame, time)) * frame_window(call, length)(time));
  const Value waves = ops::fourier(frames, 2, length, {.one_sided = true});
  const Value spectrum = ops::map(power(ops::take(waves, 3, 0), ops::take(waves, 3, 1)),
                                  [&](const Expr& e) { return ops::power(e, call["mag_exp"].real(2) / 2); });
  Value y = ops::matmul(spectrum, mel_matrix(call, length / 2 + 1));

  if (call["power_to_db"].flag(true)) {
    const double least = call["min_power"].real(1e-10);
    const double reference = std::max(std::abs(call["ref_power"].real(1)), least);
    y = ops::map(
        y, [&](const Expr& e) { return ir::log(ir::max(e, least) / reference) * (10 / std::numbers::ln10); });
    const Expr quietest = ops::reduce(y, Reducer::Max, {0, 1, 2})() - call["top_db"].real(80);
    y = ops::map(y, [&](const Expr& e) { return ir::max(e, quietest); });
  }
  y = ops::move_axis(y, 1, 2);
  return given.rank() == 1 ? ops::squeeze(y, {0}) : y;
}

}  // namespace

void add_audio(Kinds& kinds) {
  kinds.add({"STFTSpectrogram", stft_spectrogram, stft_weights, Masks::Dropped, "window periodic scaling"});
  kinds.add({"MelSpectrogram", mel_spectrogram, nullptr, Masks::Dropped, "min_power ref_power top_db"});
}

}  // namespace gingham::frontend::layers
