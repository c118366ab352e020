#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

// PNG and JPEG files as plain pixels.

namespace gingham {

constexpr int64_t kMostPixels = int64_t{1} << 27;

/// Row-major, with 1, 3 or 4 channels last. Black is 0 and white 255.
struct Pixels {
  int height = 0, width = 0, channels = 0;
  std::vector<float> values;
};

/// Turned upright.
Pixels decode_picture(std::span<const std::byte> bytes, int channels);

/// Bilinear, and averaging when it shrinks.
Pixels resized(Pixels from, int64_t height, int64_t width);

/// Rounds and clamps to 8 bits.
std::string encode_png(const Pixels& pixels);

}  // namespace gingham
