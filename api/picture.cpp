#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gingham/picture.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "api/errors.h"
#include "api/picture/pixels.h"
#include "api/sniff.h"
#include "support/files.h"
#include "support/text.h"

namespace gingham {
namespace {

constexpr std::array<std::string_view, 5> kPresets{"raw", "unit", "tf", "caffe", "torch"};

/// Where a tensor has a picture's axes. A size is -1 if it is free.
struct Layout {
  int64_t height = -1, width = -1, channels = 3;
  bool channels_first = false;

  int64_t position(int64_t pixel, int64_t channel) const {
    return channels_first ? channel * height * width + pixel : pixel * channels + channel;
  }
};

bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }

/// Of one picture, with no batch axis.
std::optional<Layout> find_layout(std::span<const int64_t> sizes) {
  if (sizes.size() == 2) return Layout{sizes[0], sizes[1], 1};
  if (sizes.size() == 3 && is_channel_count(sizes[2])) return Layout{sizes[0], sizes[1], sizes[2]};
  if (sizes.size() == 3 && is_channel_count(sizes[0])) return Layout{sizes[1], sizes[2], sizes[0], true};
  return std::nullopt;
}

/// How many leading axes of the shape are a batch: 0 or 1.
size_t batch_axes(const Shape& shape) {
  if (shape.size() == 3)
    return std::abs(shape[0]) == 1 && !(shape[1] < 0 && is_channel_count(shape[2]) && shape[0] < 0);
  return shape.size() == 4 || (shape.size() == 2 && std::abs(shape[0]) == 1);
}

Layout input_layout(const TensorInfo& input) {
  const Shape shape = input.shape.value_or(Shape{});
  const auto sizes = std::span(shape).subspan(batch_axes(shape));
  if (batch_axes(shape) == 1 && shape[0] > 1)
    fail("input '{}' takes a batch of {}, not one picture", input.name, shape[0]);
  if (const auto layout = find_layout(sizes); layout && layout->height != 0 && layout->width != 0)
    return *layout;
  if (sizes.size() == 1 && sizes[0] > 0) {  // A square of grey pixels, flattened.
    const int64_t side = std::llround(std::sqrt(sizes[0]));
    if (side * side == sizes[0]) return {side, side, 1};
  }
  fail("input '{}' has {}, which does not say how to lay out a picture", input.name,
       input.shape ? "the shape " + to_string(shape) : "no fixed rank");
}

float preprocessed(const float* pixel, int channel, Preprocess preprocess) {
  constexpr std::array kCaffeMean{103.939f, 116.779f, 123.68f};
  constexpr std::array kTorchMean{0.485f, 0.456f, 0.406f}, kTorchDeviation{0.229f, 0.224f, 0.225f};
  switch (preprocess) {
    case Preprocess::Unit: return pixel[channel] / 255;
    case Preprocess::Tf: return pixel[channel] / 127.5f - 1;
    case Preprocess::Caffe: return pixel[2 - channel] - kCaffeMean[channel];
    case Preprocess::Torch: return (pixel[channel] / 255 - kTorchMean[channel]) / kTorchDeviation[channel];
    default: return pixel[channel];
  }
}

Tensor to_input(std::span<const std::byte> bytes, const TensorInfo& input, Preprocess preprocess) {
  Layout layout = input_layout(input);
  if (preprocess >= Preprocess::Caffe && layout.channels != 3) {
    fail("the preset '{}' is for 3 channels, but input '{}' has {}", name(preprocess), input.name,
         layout.channels);
  }
  if (!is_float(input.dtype) &&
      (preprocess != Preprocess::Raw || bits(input.dtype) - is_signed(input.dtype) < 8 ||
       input.dtype == DType::Bool)) {
    fail("input '{}' takes {}, which cannot hold pixels under the preset '{}'", input.name, name(input.dtype),
         name(preprocess));
  }
  Pixels pixels = decode_picture(bytes, static_cast<int>(layout.channels));
  for (float& value : pixels.values) value /= pixels.white() / 255;
  if (layout.height < 0) layout.height = pixels.height;
  if (layout.width < 0) layout.width = pixels.width;
  pixels = resized(std::move(pixels), layout.height, layout.width);

  Shape shape = *input.shape;
  const size_t batch = batch_axes(shape);
  if (batch == 1) shape[0] = 1;
  if (shape.size() - batch > 1) {
    shape[batch + layout.channels_first] = layout.height;
    shape[batch + layout.channels_first + 1] = layout.width;
  }
  Tensor tensor = Tensor::uninitialized(DType::Float32, shape);
  const std::span<float> values = tensor.mutable_values<float>();
  for (int64_t pixel = 0; pixel < layout.height * layout.width; ++pixel) {
    for (int c = 0; c < pixels.channels; ++c) {
      const float value = preprocessed(&pixels.values[pixel * pixels.channels], c, preprocess);
      values[layout.position(pixel, c)] = is_float(input.dtype) ? value : std::round(value);
    }
  }
  return tensor.cast(input.dtype);
}

/// With the tensor's values as they are.
Pixels to_pixels(const Tensor& picture) {
  const Shape& shape = picture.shape();
  const std::optional<Layout> layout =
      find_layout(std::span(shape).subspan(shape.size() > 2 && shape[0] == 1 ? 1 : 0));
  if (!layout || picture.size() == 0 || layout->height * layout->width > kMostPixels)
    fail("a tensor of shape {} is not one picture", to_string(shape));
  Pixels pixels{static_cast<int>(layout->height), static_cast<int>(layout->width),
                static_cast<int>(layout->channels)};
  for (int64_t pixel = 0; pixel < layout->height * layout->width; ++pixel) {
    for (int64_t c = 0; c < layout->channels; ++c)
      pixels.values.push_back(static_cast<float>(picture.real(layout->position(pixel, c))));
  }
  return pixels;
}

/// Models overshoot their range a little, hence the margins.
Preprocess find_range(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return tensor.dtype() == DType::Bool ? Preprocess::Unit : Preprocess::Raw;
  double low = 0, high = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    low = std::fmin(low, tensor.real(i));
    high = std::fmax(high, tensor.real(i));
  }
  return high > 1.5 || low < -1.5 ? Preprocess::Raw : low < -0.25 ? Preprocess::Tf : Preprocess::Unit;
}

}  // namespace

std::string_view name(Preprocess preprocess) { return kPresets.at(static_cast<size_t>(preprocess)); }

Preprocess parse_preprocess(std::string_view name) {
  const auto found = std::ranges::find(kPresets, lower_case(name));
  if (found == kPresets.end())
    fail("unknown preprocessing '{}'; the presets are {}", name, fmt::join(kPresets, ", "));
  return static_cast<Preprocess>(found - kPresets.begin());
}

bool is_picture(const std::filesystem::path& path) {
  const FileKind kind = kind_of(map_file(path).bytes);
  return kind == FileKind::Png || kind == FileKind::Jpeg;
}

Tensor read_picture(const std::filesystem::path& path, const TensorInfo& input, Preprocess preprocess) {
  return naming(path.string(), [&] { return to_input(map_file(path).bytes, input, preprocess); });
}

Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width) {
  if (height < 1 || width < 1) fail("a picture cannot have {}x{} pixels", width, height);
  const Pixels pixels = resized(to_pixels(picture), height, width);
  return {{height, width, pixels.channels}, pixels.values};
}

Preprocess write_picture(const std::filesystem::path& path, const Tensor& tensor) {
  return naming(path.string(), [&] {
    Pixels pixels = to_pixels(tensor);
    const Preprocess range = find_range(tensor);
    for (float& value : pixels.values)
      value = range == Preprocess::Tf     ? (value + 1) * 127.5F
              : range == Preprocess::Unit ? value * 255
                                          : value;
    write_file(path, encode_picture(pixels, FileKind::Png));
    return range;
  });
}

}  // namespace gingham
