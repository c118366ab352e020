#pragma once

#include <unordered_map>

#include "codegen/partition/box.h"
#include "codegen/partition/parallel_axes.h"

namespace gingham::codegen {

/// Rebuilds nodes over their tiles. An index becomes its distance from the start of the operand's tile, in
/// which the number of the tile cancels wherever the index is linear.
class TileWriter {
 public:
  /// `number` is three Int32 that give the position of the current tile in the grid.
  TileWriter(const PerGridAxis& counts, ir::Value number);

  /// Records that `tile` holds that box of `whole`. Tensors that have no tile are read whole.
  void set(const ir::Value& whole, ir::Value tile, Box box);
  /// Slices a box of a tensor out of its tile.
  ir::Value part(const ir::Value& whole, const Box& box) const;
  /// The same, with zeros where the box reaches past the tensor's edge in these dimensions.
  ir::Value padded(const ir::Value& whole, const Box& box, const std::vector<size_t>& dimensions) const;

  /// Sets the tile of a formula, a scatter, a scan or a sort. The last two must have their axis whole.
  void write(const ir::Value& whole, const Box& box);
  /// Sets the tiles of a loop's or a branch's results. `spans` has one for each axis of `rows`.
  void write_control(const ir::Values& results, const ParallelAxes& rows, const Box& spans);

 private:
  struct Tile {
    ir::Value value;
    Box box;
  };

  ir::Expr start_of(const Span& span) const;
  /// Where the points of a tile lie in the whole tensor.
  ir::Dims in_whole(const Box& box, const ir::Axes& axes) const;
  ir::Expr read(const ir::Value& whole, ir::Dims index) const;
  /// With the tile's number read from its input, wherever that has not cancelled.
  ir::Expr bound_to_tile(const ir::Expr& expr) const;
  /// A node's expression, with `point` for its axes.
  ir::Expr translated(const ir::Expr& expr, const ir::Dims& point) const;
  ir::Value formula(const ir::Compute& whole, const Box& box) const;
  ir::Value scatter(const ir::Value& whole, const Box& box) const;
  /// The tiles of a body's outputs, for those of the node's `results`. `step` is a loop's new one.
  ir::Values body(const ir::Graph& graph, const ir::Values& operands, const ir::Values& results,
                  const ParallelAxes& rows, const Box& spans, const ir::Expr& step = 0) const;

  ir::Axes grid_;
  ir::Value number_;
  std::unordered_map<ir::Value, Tile> tiles_;
  /// The steps of the enclosing loops, and those of the rebuilt ones.
  std::unordered_map<ir::Expr, ir::Expr> steps_;
};

/// The box of a tensor of that shape whose dimensions lie along `axes` of `spans`, or are whole.
Box box_along(const Shape& shape, const std::vector<int>& axes, const Box& spans);

ir::Dims sizes_of(const Box& box);

}  // namespace gingham::codegen
