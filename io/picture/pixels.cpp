#include "io/picture/pixels.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "io/picture/codecs.h"
#include "support/fail.h"

namespace gingham::io {
namespace {

/// EXIF's number from 1 to 8.
int orientation(std::string_view tags) {
  if (tags.empty()) return 1;
  const std::string marked = std::string("Exif\0\0", 6).append(tags);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(marked.data()), marked.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int number =
      entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
  return number >= 1 && number <= 8 ? number : 1;
}

/// Resamples the middle axis of an array of `outer` x `from` x `inner` with a triangle filter, which widens
/// as the axis shrinks.
std::vector<float> resampled(const std::vector<float>& values, int64_t outer, int64_t from, int64_t to,
                             int64_t inner) {
  const double step = static_cast<double>(from) / static_cast<double>(to), reach = std::max(step, 1.0);
  std::vector<float> result(outer * to * inner);
  std::vector<double> weights, sums(inner);
  for (int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    const auto first = static_cast<int64_t>(std::max(std::ceil(centre - reach), 0.0));
    double total = 0;
    weights.clear();
    for (int64_t k = first; k < from && static_cast<double>(k) < centre + reach; ++k)
      total += weights.emplace_back(1 - std::abs(static_cast<double>(k) - centre) / reach);
    for (int64_t slice = 0; slice < outer; ++slice) {
      std::ranges::fill(sums, 0);
      const float* source = &values[(slice * from + first) * inner];
      for (const double weight : weights) {
        for (double& sum : sums) sum += weight * *source++;
      }
      std::ranges::transform(sums, &result[(slice * to + i) * inner],
                             [&](double sum) { return static_cast<float>(sum / total); });
    }
  }
  return result;
}

}  // namespace

void check_pixel_count(int64_t height, int64_t width) {
  if (width > 0 && height > kMostPixels / width)
    fail("the picture has {}x{} pixels, more than the limit of {}", width, height, kMostPixels);
}

Pixels decode_picture(std::span<const std::byte> bytes, int channels) {
  const FileKind kind = kind_of(bytes);
  if (kind != FileKind::Png && kind != FileKind::Jpeg) {
    const std::string_view what = name_mistaken_file(bytes);
    fail("not a PNG or a JPEG picture{}{}", what.empty() ? "" : ": the file is ", what);
  }
  const Raster raster = kind == FileKind::Png ? decode_png(bytes) : decode_jpeg(bytes);
  const int width = raster.width, height = raster.height, turn = orientation(raster.exif);
  const bool transposed = turn >= 5;
  const bool flip_x = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool flip_y = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Pixels pixels{transposed ? width : height, transposed ? height : width, channels, raster.bits};
  pixels.values.reserve(int64_t{width} * height * channels);
  for (int row = 0; row < pixels.height; ++row) {
    for (int column = 0; column < pixels.width; ++column) {
      const int64_t x = transposed ? row : column, y = transposed ? column : row;
      const int64_t at = 4 * ((flip_y ? height - 1 - y : y) * width + (flip_x ? width - 1 - x : x));
      if (channels == 1) {
        // The weights of ITU-R BT.601, in integers so that a grey pixel keeps its value.
        const int grey = 299 * raster.sample(at) + 587 * raster.sample(at + 1) + 114 * raster.sample(at + 2);
        pixels.values.push_back(static_cast<float>(grey / 1000.0));
      } else {
        for (int c = 0; c < channels; ++c) pixels.values.push_back(static_cast<float>(raster.sample(at + c)));
      }
    }
  }
  return pixels;
}

Pixels resized(Pixels pixels, int64_t height, int64_t width) {
  check_pixel_count(height, width);
  const auto fit_height = [&] {
    if (height == pixels.height) return;
    pixels.values =
        resampled(pixels.values, 1, pixels.height, height, int64_t{pixels.width} * pixels.channels);
    pixels.height = static_cast<int>(height);
  };
  // The picture between the two passes is no larger than the one before or the one after them.
  if (height < pixels.height) fit_height();
  if (width != pixels.width)
    pixels.values = resampled(pixels.values, pixels.height, pixels.width, width, pixels.channels);
  pixels.width = static_cast<int>(width);
  fit_height();
  return pixels;
}

std::string encode_picture(const Pixels& pixels, FileKind kind) {
  if (kind == FileKind::Jpeg && pixels.channels == 4)
    fail("a JPEG cannot hold the picture's fourth channel; write a PNG");
  Raster raster{pixels.height, pixels.width, pixels.channels, pixels.bits};
  for (const float value : pixels.values) {
    const long sample = std::lround(std::fmin(std::fmax(value, 0.F), pixels.white()));
    if (raster.bits == 16) raster.bytes.push_back(static_cast<uint8_t>(sample >> 8));
    raster.bytes.push_back(static_cast<uint8_t>(sample));
  }
  return kind == FileKind::Jpeg ? encode_jpeg(raster) : encode_png(raster);
}

}  // namespace gingham::io
