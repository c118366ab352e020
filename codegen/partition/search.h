#pragma once

#include "codegen/partition/tile_graph.h"

namespace gingham::codegen {

/// Cuts a range of steps into shorter ranges, and those into tiles, so that each is expected to need at most
/// `room` bytes and all together take the least time. Gives nothing if the tiles would be too small to be
/// worth running.
std::optional<std::vector<Tiled>> cut_to_fit(const TileGraph& tile_graph, StepRange range, int64_t room,
                                             bool streaming);

/// The range as one tile.
Tiled untiled(const TileGraph& tile_graph, StepRange range);

}  // namespace gingham::codegen
