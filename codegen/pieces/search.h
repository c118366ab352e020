#pragma once

#include "codegen/pieces/outline.h"

namespace gingham::codegen {

/// Cuts a stretch into shorter ones, and those into tiles, so that each is expected to need at most `room`
/// bytes and all together take the least time. Gives nothing if they would be absurdly small.
std::optional<std::vector<Tiled>> cut_to_fit(const Outline& outline, Stretch stretch, int64_t room,
                                             bool streaming);

/// The stretch as one tile.
Tiled untiled(const Outline& outline, Stretch stretch);

}  // namespace gingham::codegen
