#pragma once

#include "codegen/partition/tile_graph.h"

namespace gingham::codegen {

/// How the host feeds a graph that computes one tile, and where it puts the results.
struct TileTransfers {
  /// A box of one of the TileGraph's tensors. Outside the tensor, an input's box holds zeros.
  struct Port {
    int tensor;
    Box box;
  };

  PerGridAxis counts{1, 1, 1};
  /// If there are several tiles, the graph has one input more: three Int32 that give the position of the
  /// current tile in the grid.
  std::vector<Port> inputs, outputs;
};

/// A graph that computes one tile of a range of steps. The runtime runs it once for each tile.
struct Partition {
  ir::Graph graph;
  TileTransfers transfers;
};

Partition make_partition(const TileGraph& tile_graph, const Tiled& tiled);

}  // namespace gingham::codegen
