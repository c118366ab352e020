#include "codegen/cpu/schedule.h"
#include "codegen/cpu/slabs.h"
#include "codegen/schedule/axis_order.h"

namespace gingham::codegen {
namespace {

/// Makes the operand read a copy in local memory, which holds all the tiles of a block. Rows lie there along
/// their depth, and columns tile by tile.
void stage_operand(CpuContraction::Operand& operand, bool rows, int64_t tiles, const Axes& depth,
                   const Context& context) {
  const int64_t width = context.target.family.vector_width;
  const Axes axes = rows ? Axes{operand.element} + depth : depth + Axes{operand.element};
  const Dims index = Dims{operand.tile - operand.first} + position(axes);
  // The padding keeps rows from competing for the same sets of the cache.
  const Value local =
      context.layouts.add_tile(operand.value.type(), Dims{tiles} + extents(axes), 1, rows ? width : 0);
  Stage copy{.axes = axes, .stores = {{local, index, operand.value}}};
  copy.drop_single_axes();
  const Axes as_stored = copy.axes;
  follow_loads(copy, context);
  // A transposing copy reads vectors and stores their lanes, unless the source's runs are shorter than a
  // vector.
  if (!copy.axes.empty() && count_hint({copy.axes.back()}) < width) copy.axes = as_stored;
  operand.copy_schedule = schedule_map_for_cpu(copy, context);
  operand.copy = std::move(copy);
  operand.value = local.at(index);
}

}  // namespace

void pack_operands(CpuContraction& schedule, const Contraction& contraction, const Context& context) {
  const Axes& depth = contraction.depth;
  const Axes slab(depth.begin() + (schedule.slabs ? slab_axes(depth, context.target.family) : 0),
                  depth.end());
  const Expr term = contraction.left * contraction.right;
  for (const size_t dimension : {kRows, kColumns}) {
    const bool rows = dimension == kRows;
    const Tiling& tiling = schedule.dimensions[dimension];
    const Axes& own = rows ? contraction.rows : contraction.columns;
    const Axis tile(ceil_div(points(own), tiling.tile())), element(tiling.tile());
    const Expr tiled =
        substitute(term.arg(dimension - kRows), own, schedule.position(dimension, own, tile, element));
    const Expr packed =
        context.constants.folding(contraction.batch + Axes{tile} + depth + Axes{element})(tiled);
    schedule.operands.push_back({Axis(tile.extent()), tile, element, packed});
    if (rows ? schedule.stage_left : schedule.stage_right)
      stage_operand(schedule.operands.back(), rows, tiling.serial, slab, context);
  }
}

}  // namespace gingham::codegen
