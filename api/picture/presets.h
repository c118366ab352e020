#pragma once

#include <gingham/picture.h>

#include <array>

namespace gingham {

/// What a preset makes of black and of white in each channel.
struct Preset {
  std::string_view name;
  std::array<PixelRange, 4> channels;
  /// Whether blue comes first.
  bool reversed = false;

  bool is_for_colour() const { return !name.empty() && channels[0] != channels[1]; }
};

/// A range is a preset with no name.
Preset preset(const PixelScale& scale);

/// The range of a picture of which only the type is known.
PixelRange range_of(DType dtype);

}  // namespace gingham
