#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/file_kind.h"

// PNG and JPEG files as plain pixels.

namespace gingham::io {

constexpr int64_t kMostPixels = int64_t{1} << 27;

/// Row-major, with 1, 3 or 4 channels last. Black is 0.
struct Pixels {
  int height = 0, width = 0, channels = 0;
  /// 8 or 16.
  int bits = 8;
  std::vector<float> values;

  float white() const { return bits == 8 ? 255 : 65535; }
};

/// Decodes a PNG or a JPEG into that many channels, rotated as its EXIF orientation says.
Pixels decode_picture(std::span<const std::byte> bytes, int channels);

/// Resizes bilinearly, with antialiasing when the picture shrinks.
Pixels resized(Pixels pixels, int64_t height, int64_t width);

/// Rounds and clips. A JPEG takes 8 bits.
std::string encode_picture(const Pixels& pixels, FileKind kind);

}  // namespace gingham::io
