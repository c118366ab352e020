#include <fmt/format.h>
#include <gingham/picture.h>

#include <algorithm>
#include <cmath>

#include "api/picture/presets.h"
#include "io/picture/pixels.h"
#include "support/error_context.h"
#include "support/log.h"
#include "support/os/files.h"
#include "support/os/mapping.h"
#include "support/text.h"

namespace gingham {
namespace {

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
  if (sizes.size() == 1 && sizes[0] > 0) {  // A square of grey pixels, flattened.
    const int64_t side = std::llround(std::sqrt(sizes[0]));
    if (side * side == sizes[0]) return Layout{side, side, 1};
  }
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
  fail("input '{}' has {}, which does not say how to lay out a picture", input.name,
       input.shape ? "the shape " + to_string(shape) : "no fixed rank");
}

bool keeps_whole_numbers(Preprocess preprocess) {
  return preprocess == Preprocess::Raw || preprocess == Preprocess::EightBit ||
         preprocess == Preprocess::SixteenBit;
}

Tensor to_input(std::span<const std::byte> bytes, const TensorInfo& input, Preprocess preprocess) {
  Layout layout = input_layout(input);
  const Preset scale = preset(preprocess);
  if (scale.is_for_colour() && layout.channels != 3) {
    fail("the preset '{}' is for 3 channels, but input '{}' has {}", name(preprocess), input.name,
         layout.channels);
  }
  if (!is_float(input.dtype) &&
      (!keeps_whole_numbers(preprocess) || bits(input.dtype) - is_signed(input.dtype) < 8 ||
       input.dtype == DType::Bool)) {
    fail("input '{}' takes {}, which cannot hold pixels under the preset '{}'", input.name, name(input.dtype),
         name(preprocess));
  }
  io::Pixels pixels = io::decode_picture(bytes, static_cast<int>(layout.channels));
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
  // The least value that would round to one which the input cannot hold.
  const double limit = input.dtype == DType::Float16 ? 65520
                       : is_float(input.dtype)
                           ? INFINITY
                           : std::ldexp(1, bits(input.dtype) - is_signed(input.dtype)) - 0.5;
  Tensor tensor = Tensor::uninitialized(DType::Float32, shape);
  const std::span<float> values = tensor.mutable_values<float>();
  for (int64_t pixel = 0; pixel < layout.height * layout.width; ++pixel) {
    for (int c = 0; c < pixels.channels; ++c) {
      const auto [black, white] = scale.channels[c];
      const double stored = pixels.values[pixel * pixels.channels + (scale.reversed ? 2 - c : c)];
      const double value =
          preprocess == Preprocess::Raw ? stored : black + (white - black) * stored / pixels.white();
      if (value >= limit) {
        fail("input '{}' takes {}, which cannot hold the pixel {:g}; the preset '8bit' scales it down",
             input.name, name(input.dtype), value);
      }
      values[layout.position(pixel, c)] =
          static_cast<float>(is_float(input.dtype) ? value : std::round(value));
    }
  }
  return tensor.cast(input.dtype);
}

/// With the tensor's values as they are.
io::Pixels to_pixels(const Tensor& picture) {
  const Shape& shape = picture.shape();
  const std::optional<Layout> layout =
      find_layout(std::span(shape).subspan(shape.size() > 1 && shape[0] == 1 ? 1 : 0));
  if (!layout || picture.size() == 0 || layout->height * layout->width > io::kMostPixels)
    fail("a tensor of shape {} is not one picture", to_string(shape));
  io::Pixels pixels{static_cast<int>(layout->height), static_cast<int>(layout->width),
                    static_cast<int>(layout->channels)};
  for (int64_t pixel = 0; pixel < layout->height * layout->width; ++pixel) {
    for (int64_t c = 0; c < layout->channels; ++c)
      pixels.values.push_back(static_cast<float>(picture.real(layout->position(pixel, c))));
  }
  return pixels;
}

/// Brings the values from `scale` to that of the pixels' depth. Returns how many lie well outside it.
int64_t rescale(io::Pixels& pixels, const Preset& scale) {
  if (scale.is_for_colour() && pixels.channels != 3)
    fail("the preset '{}' is for 3 channels, but the picture has {}", scale.name, pixels.channels);
  int64_t outside = 0;
  for (auto pixel = pixels.values.begin(); pixel != pixels.values.end(); pixel += pixels.channels) {
    for (int c = 0; c < pixels.channels; ++c) {
      const auto [black, white] = scale.channels[c];
      const double share = (pixel[c] - black) / (white - black);
      outside += !(share > -0.25 && share < 1.25);
      pixel[c] = static_cast<float>(std::clamp(share, 0.0, 1.0) * pixels.white());
    }
    if (scale.reversed) std::swap(pixel[0], pixel[2]);
  }
  return outside;
}

}  // namespace

bool is_picture(const std::filesystem::path& path) {
  const io::FileKind kind = io::kind_of(map_file(path).bytes);
  return kind == io::FileKind::Png || kind == io::FileKind::Jpeg;
}

Tensor read_picture(const std::filesystem::path& path, const TensorInfo& input, Preprocess preprocess) {
  return naming(path.string(), [&] {
    return read_mapped(path,
                       [&](std::span<const std::byte> bytes) { return to_input(bytes, input, preprocess); });
  });
}

Tensor resize_picture(const Tensor& picture, int64_t height, int64_t width) {
  if (height < 1 || width < 1) fail("a picture cannot have {}x{} pixels", width, height);
  const io::Pixels pixels = resized(to_pixels(picture), height, width);
  return {{height, width, pixels.channels}, pixels.values};
}

void write_picture(const std::filesystem::path& path, const Tensor& tensor,
                   const std::optional<PixelScale>& given) {
  naming(path.string(), [&] {
    const PixelScale scale = given.value_or(range_of(tensor.dtype()));
    const Preset levels = preset(scale);
    const PixelRange range = levels.channels[0];
    if (!std::isnormal(range.white - range.black)) fail("black to white cannot be {}", to_string(scale));
    const std::string ending = lower_case(path.extension().string());
    const io::FileKind kind = ending == ".jpg" || ending == ".jpeg" ? io::FileKind::Jpeg : io::FileKind::Png;
    io::Pixels pixels = to_pixels(tensor);
    if (kind == io::FileKind::Png && range == range_of(DType::UInt16)) pixels.bits = 16;
    const int64_t outside = rescale(pixels, levels);
    write_file(path, io::encode_picture(pixels, kind));
    if (const int64_t percent = 100 * outside / tensor.size(); percent >= 10) {
      log_message(LogLevel::Notice, "{}: black to white is {}, and {}% of the values lie far outside that",
                  path.string(), to_string(scale), percent);
    }
  });
}

}  // namespace gingham
