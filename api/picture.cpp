#include <fmt/format.h>
#include <gingham/picture.h>
#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>

#include "api/errors.h"
#include "api/sniff.h"
#include "support/files.h"
#include "support/text.h"

namespace gingham {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 27;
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

/// Row-major, with channels last, from 0 to 255.
struct Pixels {
  int height = 0, width = 0, channels = 0;
  std::vector<float> values;
};

/// EXIF's number from 1 to 8.
int orientation(std::span<const std::byte> jpeg) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int number =
      entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
  return number >= 1 && number <= 8 ? number : 1;
}

/// The decoder looks at no checksum, and would give other pixels for a changed byte.
void check_png_chunks(std::span<const std::byte> png) {
  constexpr size_t kSignature = 8, kFrame = 12;
  const auto number_at = [&](size_t at) {
    uint32_t number = 0;
    for (const std::byte digit : png.subspan(at, 4)) number = number << 8 | static_cast<uint8_t>(digit);
    return number;
  };
  for (size_t at = kSignature; at + kFrame <= png.size() && number_at(at) <= png.size() - at - kFrame;
       at += kFrame + number_at(at)) {
    const std::string_view chunk = as_text(png.subspan(at + 4, size_t{4} + number_at(at)));
    if (chunk.starts_with("IEND")) return;
    const bool ancillary = (chunk[0] & 0x20) != 0;
    if (!ancillary && crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) !=
                          number_at(at + 4 + chunk.size()))
      fail("the picture is damaged: a chunk fails its checksum");
  }
}

Pixels decode(std::span<const std::byte> bytes, int channels) {
  const FileKind kind = kind_of(bytes);
  if (kind != FileKind::Png && kind != FileKind::Jpeg) {
    const std::string_view what = name_mistaken_file(bytes);
    fail("not a PNG or a JPEG picture{}{}", what.empty() ? "" : ": the file is ", what);
  }
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int length = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  int width = 0, height = 0, stored = 0;
  if (stbi_info_from_memory(data, length, &width, &height, &stored) &&
      int64_t{width} * height > kMostPixels) {
    fail("the picture has {}x{} pixels, more than the limit of {}", width, height, kMostPixels);
  }
  if (kind == FileKind::Png) check_png_chunks(bytes);
  const std::unique_ptr<stbi_us, decltype(&stbi_image_free)> rgba(
      stbi_load_16_from_memory(data, length, &width, &height, &stored, 4), stbi_image_free);
  if (!rgba)
    fail("the picture is cut short or damaged ({})",
         printable(stbi_failure_reason() ? stbi_failure_reason() : ""));

  const int turn = kind == FileKind::Jpeg ? orientation(bytes) : 1;
  const bool transposed = turn >= 5;
  const bool flip_x = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool flip_y = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Pixels pixels{transposed ? width : height, transposed ? height : width, channels};
  pixels.values.reserve(int64_t{width} * height * channels);
  for (int row = 0; row < pixels.height; ++row) {
    for (int column = 0; column < pixels.width; ++column) {
      const int64_t x = transposed ? row : column, y = transposed ? column : row;
      const stbi_us* pixel =
          rgba.get() + 4 * ((flip_y ? height - 1 - y : y) * width + (flip_x ? width - 1 - x : x));
      // The weights of ITU-R BT.601, in integers so that a grey pixel keeps its value.
      const int grey = (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000;
      for (int c = 0; c < channels; ++c)
        pixels.values.push_back(static_cast<float>(channels == 1 ? grey : pixel[c]) / 257);
    }
  }
  return pixels;
}

/// Bilinear, and averaging when it shrinks.
Pixels resized(Pixels from, int64_t height, int64_t width) {
  if (height == from.height && width == from.width) return from;
  if (height > kMostPixels / width)
    fail("a picture of {}x{} pixels is beyond the limit of {}", width, height, kMostPixels);
  Pixels to{static_cast<int>(height), static_cast<int>(width), from.channels,
            std::vector<float>(height * width * from.channels)};
  if (!stbir_resize_float_generic(from.values.data(), from.width, from.height, 0, to.values.data(), to.width,
                                  to.height, 0, to.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                  STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr)) {
    fail("the picture could not be resized");
  }
  return to;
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
  Pixels pixels = decode(bytes, static_cast<int>(layout.channels));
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

Layout layout_of(const Tensor& picture) {
  const Shape& shape = picture.shape();
  const std::optional<Layout> layout =
      find_layout(std::span(shape).subspan(shape.size() > 2 && shape[0] == 1 ? 1 : 0));
  if (!layout || picture.size() == 0 || layout->height * layout->width > kMostPixels)
    fail("a tensor of shape {} is not one picture", to_string(shape));
  return *layout;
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
  const Layout layout = layout_of(picture);
  Pixels pixels{static_cast<int>(layout.height), static_cast<int>(layout.width),
                static_cast<int>(layout.channels)};
  for (int64_t pixel = 0; pixel < layout.height * layout.width; ++pixel) {
    for (int64_t c = 0; c < layout.channels; ++c)
      pixels.values.push_back(static_cast<float>(picture.real(layout.position(pixel, c))));
  }
  return {{height, width, layout.channels}, resized(std::move(pixels), height, width).values};
}

Preprocess write_picture(const std::filesystem::path& path, const Tensor& tensor) {
  const Layout layout = naming(path.string(), [&] { return layout_of(tensor); });
  const Preprocess range = find_range(tensor);
  const double scale = range == Preprocess::Raw ? 1 : range == Preprocess::Unit ? 255 : 127.5;
  std::vector<uint8_t> pixels;
  for (int64_t pixel = 0; pixel < layout.height * layout.width; ++pixel) {
    for (int64_t c = 0; c < layout.channels; ++c) {
      const double value =
          scale * (tensor.real(layout.position(pixel, c)) + (range == Preprocess::Tf ? 1 : 0));
      pixels.push_back(static_cast<uint8_t>(std::lround(std::fmin(std::fmax(value, 0), 255))));
    }
  }
  std::string png;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<char*>(data), size);
  };
  if (!stbi_write_png_to_func(append, &png, static_cast<int>(layout.width), static_cast<int>(layout.height),
                              static_cast<int>(layout.channels), pixels.data(), 0)) {
    fail("{}: the picture could not be encoded", path.string());
  }
  write_file(path, png);
  return range;
}

}  // namespace gingham
