#pragma once

#include <csetjmp>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// PNG through libpng, and JPEG through libjpeg.

namespace gingham::io {

/// A picture as a file stores it: row-major, with its channels last.
struct Raster {
  int height = 0, width = 0, channels = 0;
  /// 8 or 16. The more significant byte of a 16-bit sample comes first.
  int bits = 8;
  std::vector<uint8_t> bytes;
  /// The EXIF tags, if there are any.
  std::string exif;

  size_t row_bytes() const { return size_t{1} * width * channels * bits / 8; }
  int sample(int64_t position) const {
    return bits == 8 ? bytes[position] : bytes[2 * position] << 8 | bytes[2 * position + 1];
  }
};

/// Both give red, green, blue and alpha.
Raster decode_png(std::span<const std::byte> file);
Raster decode_jpeg(std::span<const std::byte> file);

/// Takes 1, 3 or 4 channels.
std::string encode_png(const Raster& raster);
/// Takes 1 or 3 channels of 8 bits.
std::string encode_jpeg(const Raster& raster);

/// Throws an Error for a picture that is too large to hold.
void check_pixel_count(int64_t height, int64_t width);

/// Both libraries report an error by a long jump to `target`, so `calls` must hold nothing that needs a
/// destructor while it is in them. False after such a jump.
bool completes(std::jmp_buf& target, const auto& calls) {
  if (setjmp(target) != 0) return false;
  calls();
  return true;
}

}  // namespace gingham::io
