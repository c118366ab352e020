#include "codegen/lower/loop_nest.h"

#include "codegen/schedule/axis_order.h"
#include "ir/index/algebra.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

void sweep_vectors(KernelBuilder& builder, const Axes& run, int64_t width, const Dims& outer,
                   const SweepBody& body) {
  const Expr size = ir::points(run), lane = lane_axis(width), whole = size / width;
  const auto visit_at = [&](const Expr& start, const Expr& valid) {
    body(outer + point_at(start + lane, run), valid);
  };
  builder.loop(whole, [&](const Expr& vector) { visit_at(vector * width, true); });
  if (divisible(size, width)) return;
  if ((size >= width).is(1)) return visit_at(size - width, lane >= width - size % width);
  // The last vector is moved back as far as the size allows.
  const Expr start = max(size - width, 0);
  builder.loop(0, min(size % width, 1), 2, 1, [&](const Expr&) {
    visit_at(start, (start + lane >= whole * width) & (start + lane < size));
  });
}

void sweep_runs(KernelBuilder& builder, std::span<const Axes> runs, const Tiling& tiling, const Dims& outer,
                const SweepBody& body) {
  if (runs.empty()) return body(outer, true);
  if (runs.size() == 1 && tiling.vector > 1)
    return sweep_vectors(builder, runs[0], tiling.vector, outer, body);
  const auto descend = [&](const Expr& counter) {
    sweep_runs(builder, runs.subspan(1), tiling, outer + point_at(counter, runs[0]), body);
  };
  Expr remaining = 1;
  for (const Axes& run : runs) remaining = remaining * ir::points(run);
  if (remaining.as_integer().value_or(tiling.unroll + 1) > tiling.unroll)
    return builder.loop(ir::points(runs[0]), descend);
  for (int64_t i = 0; i < count_hint(runs[0]); ++i) descend(i);
}

}  // namespace

LoopNest::LoopNest(KernelBuilder& builder, const Axes& axes, const LoopSchedule& schedule, bool whole_grid)
    : builder_(builder), schedule_(schedule), whole_grid_(whole_grid) {
  auto next = axes.begin();
  Dims threads;
  for (const Tiling& tiling : schedule.dimensions) {
    Dimension& dimension = dimensions_.emplace_back(Dimension{tiling, {next, next + tiling.axes}});
    next += tiling.axes;
    dimension.size = ir::points(dimension.axes);
    dimension.tiles = ceil_div(dimension.size, tiling.tile());
    dimension.blocks = ceil_div(dimension.tiles, tiling.serial);
    // Tiles whose number is known only at launch are dealt evenly.
    const bool even = tiling.serial > 1 && !dimension.tiles.as_integer();
    dimension.serial =
        even ? builder.let(ceil_div(dimension.tiles, max(dimension.blocks, 1)), tiling.serial + 1)
             : tiling.serial;
    threads.emplace_back(tiling.threads);
  }
  const bool last = schedule.sweep_threads_adjacent;
  threads.emplace(last ? threads.end() : threads.begin(), schedule.sweep.threads);
  const Dims numbers = unflatten_index(builder.thread(), threads);
  sweep_thread_ = last ? numbers.back() : numbers.front();
  for (size_t i = 0; i < dimensions_.size(); ++i) dimensions_[i].thread = numbers[last ? i : i + 1];
}

void LoopNest::for_each_block(const std::function<void()>& body) {
  if (!whole_grid_) return loop_over_blocks(0, body);
  // The dimension whose loop is outermost varies slowest, so that groups which run together share its
  // operand.
  std::vector<Dimension*> order;
  for (Dimension& dimension : dimensions_) order.push_back(&dimension);
  if (schedule_.last_outermost) std::swap(order[order.size() - 2], order.back());
  const Dims counts = map_to_vector(order, &Dimension::blocks);
  const Dims blocks = unflatten_index(builder_.group(product(counts)), counts);
  for (size_t i = 0; i < order.size(); ++i)
    order[i]->first = builder_.let(blocks[i], counts[i]) * order[i]->serial;
  body();
}

void LoopNest::loop_over_blocks(size_t dimension, const std::function<void()>& body) {
  if (dimension == dimensions_.size()) return body();
  builder_.loop(dimensions_[dimension].blocks, [&](const Expr& block) {
    dimensions_[dimension].first = block * dimensions_[dimension].serial;
    loop_over_blocks(dimension + 1, body);
  });
}

void LoopNest::for_each_tile(const std::function<void()>& body) {
  auto order = iota_vector<size_t>(dimensions_.size());
  if (schedule_.last_outermost) std::swap(order[order.size() - 2], order.back());
  loop_over_tiles(order, 0, body);
}

void LoopNest::loop_over_tiles(const std::vector<size_t>& order, size_t depth,
                               const std::function<void()>& body) {
  if (depth == order.size()) return body();
  for_each_tile_along(order[depth], [&] { loop_over_tiles(order, depth + 1, body); });
}

void LoopNest::for_each_tile_along(size_t dimension, const std::function<void()>& body) {
  Dimension& along = dimensions_[dimension];
  const Expr end = along.serial.is(1) ? along.first + 1 : min(along.first + along.serial, along.tiles);
  builder_.loop(along.first, end, along.tiles, along.tiling.serial, [&](const Expr& tile) {
    along.tile = tile;
    body();
  });
}

Expr LoopNest::element(size_t dimension, const Expr& unrolled) const {
  const Tiling& tiling = dimensions_[dimension].tiling;
  const Expr& thread = dimensions_[dimension].thread;
  // Along the last dimension, neighbouring threads take neighbouring elements.
  if (dimension + 1 < dimensions_.size()) return thread * tiling.unroll + unrolled;
  return (unrolled * tiling.threads + thread) * tiling.vector + lane_axis(tiling.vector);
}

Dims LoopNest::position(size_t dimension, const Expr& tile, const Expr& element) const {
  return schedule_.position(dimension, axes(dimension), tile, element);
}

LoopNest::Point LoopNest::point(const Dims& unrolled) const {
  Point point{{}, true};
  for (size_t i = 0; i < dimensions_.size(); ++i) {
    const Dimension& dimension = dimensions_[i];
    const Expr place = element(i, unrolled[i]);
    const Dims coordinates = position(i, dimension.tile, place);
    point.position = point.position + coordinates;
    // One thread may store a point twice; two threads may not.
    const Expr exists = builder_.threads() == 1
                            ? inside(coordinates, extents(dimension.axes))
                            : dimension.tile * dimension.tiling.tile() + place < dimension.size;
    point.valid = point.valid & exists;
  }
  return point;
}

std::vector<LoopNest::Point> LoopNest::points() const {
  Dims counts;
  for (const Dimension& dimension : dimensions_) counts.emplace_back(dimension.tiling.unroll);
  std::vector<Point> all;
  for (int64_t i = 0; i < size_hint(product(counts)); ++i) all.push_back(point(unflatten_index(i, counts)));
  return all;
}

void sweep(KernelBuilder& builder, const Axes& axes, const std::vector<Expr>& indices, const Tiling& tiling,
           const Expr& thread, const SweepBody& body) {
  if (tiling.threads == 1) return sweep_runs(builder, contiguous_runs(axes, indices), tiling, {}, body);
  // Vectors divide the size here.
  const Expr size = ir::points(axes) / tiling.vector, rounds = ceil_div(size, tiling.threads);
  const int64_t known = rounds.as_integer().value_or(INT64_MAX),
                unrolled = known <= tiling.unroll ? known : std::max<int64_t>(tiling.unroll / 2, 1);
  builder.loop(ceil_div(rounds, unrolled), [&](const Expr& round) {
    for (int64_t i = 0; i < unrolled; ++i) {
      const Expr place = (round * unrolled + i) * tiling.threads + thread;
      body(point_at(min(place, size - 1) * tiling.vector + lane_axis(tiling.vector), axes), place < size);
    }
  });
}

}  // namespace gingham::codegen
