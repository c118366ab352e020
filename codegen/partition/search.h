#pragma once

#include "codegen/partition/tile_graph.h"

namespace gingham::codegen {

/// Cuts a stretch into shorter ones, and those into tiles, so that each is expected to need at most `room`
/// bytes and all together take the least time. Gives nothing if they would be absurdly small.
std::optional<std::vector<Tiled>> cut_to_fit(const TileGraph& tile_graph, StepRange range, int64_t room,
                                             bool streaming);

/// The stretch as one tile.
Tiled untiled(const TileGraph& tile_graph, StepRange range);

}  // namespace gingham::codegen
