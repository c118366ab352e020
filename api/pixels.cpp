#include "api/pixels.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "api/sniff.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham {
namespace {

constexpr std::string_view kExifMark{"Exif\0\0", 6};

size_t big_endian(std::string_view digits) {
  size_t number = 0;
  for (const char digit : digits) number = number << 8 | static_cast<uint8_t>(digit);
  return number;
}

/// Calls `visit` with each whole chunk, which starts with its type, and with its stated checksum.
void for_each_chunk(std::string_view png, auto visit) {
  constexpr size_t kSignature = 8, kFrame = 12;
  for (size_t at = kSignature; at + kFrame <= png.size();) {
    const size_t length = big_endian(png.substr(at, 4));
    const std::string_view chunk = png.substr(at + 4, 4 + length);
    at += kFrame + length;
    if (at > png.size() || chunk.starts_with("IEND")) return;
    visit(chunk, big_endian(png.substr(at - 4, 4)));
  }
}

/// The decoder looks at no checksum, and would give other pixels for a changed byte.
void check_png(std::string_view png) {
  for_each_chunk(png, [](std::string_view chunk, size_t checksum) {
    const bool ancillary = (chunk[0] & 0x20) != 0;
    if (!ancillary && crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) != checksum)
      fail("the picture is damaged: a chunk fails its checksum");
  });
}

std::string_view exif_of_png(std::string_view png) {
  std::string_view exif;
  for_each_chunk(png, [&](std::string_view chunk, size_t) {
    if (chunk.starts_with("eXIf")) exif = chunk.substr(4);
  });
  return exif;
}

/// libexif's own search gives up at a comment or a table.
std::string_view exif_of_jpeg(std::string_view jpeg) {
  constexpr size_t kPadding = 0xffff, kApplication1 = 0xffe1, kStartOfScan = 0xffda;
  for (size_t at = 2; at + 4 <= jpeg.size() && jpeg[at] == '\xff';) {
    const size_t marker = big_endian(jpeg.substr(at, 2)), length = big_endian(jpeg.substr(at + 2, 2));
    if (marker == kStartOfScan || length < 2) break;
    const std::string_view segment = jpeg.substr(at + 4, length - 2);
    if (marker == kApplication1 && segment.starts_with(kExifMark)) return segment.substr(kExifMark.size());
    at += marker == kPadding ? 1 : 2 + length;
  }
  return "";
}

/// EXIF's number from 1 to 8.
int orientation(std::string_view tags) {
  if (tags.empty()) return 1;
  const std::string marked = std::string(kExifMark).append(tags);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(marked.data()), marked.size()),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int number =
      entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
  return number >= 1 && number <= 8 ? number : 1;
}

}  // namespace

Pixels decode_picture(std::span<const std::byte> bytes, int channels) {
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
  const std::string_view file = as_text(bytes);
  if (kind == FileKind::Png) check_png(file);
  const std::unique_ptr<stbi_us, decltype(&stbi_image_free)> rgba(
      stbi_load_16_from_memory(data, length, &width, &height, &stored, 4), stbi_image_free);
  if (!rgba)
    fail("the picture is cut short or damaged ({})",
         printable(stbi_failure_reason() ? stbi_failure_reason() : ""));

  const int turn = orientation(kind == FileKind::Png ? exif_of_png(file) : exif_of_jpeg(file));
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

std::string encode_png(const Pixels& pixels) {
  std::vector<uint8_t> bytes;
  for (const float value : pixels.values)
    bytes.push_back(static_cast<uint8_t>(std::lround(std::fmin(std::fmax(value, 0.F), 255.F))));
  std::string png;
  const auto append = [](void* text, void* data, int size) {
    static_cast<std::string*>(text)->append(static_cast<char*>(data), size);
  };
  if (!stbi_write_png_to_func(append, &png, pixels.width, pixels.height, pixels.channels, bytes.data(), 0))
    fail("the picture could not be encoded");
  return png;
}

}  // namespace gingham
