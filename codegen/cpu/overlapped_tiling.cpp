#include "codegen/cpu/overlapped_tiling.h"

#include <algorithm>
#include <cmath>

#include "codegen/affine_bounds.h"
#include "codegen/cpu/cost_model.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/index_map.h"
#include "support/containers.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// Along one dimension of a tensor, point i of its reader needs elements stride · i + [low, high].
struct Halo {
  size_t dimension;
  int64_t stride, low, high;

  int64_t span(int64_t points) const { return (points - 1) * stride + high - low + 1; }
};

/// The halo along the axis that has this number in both stages. Absent if another dimension depends on that
/// axis too.
std::optional<Halo> infer_halo(const Stage& writer, const Stage& reader, size_t axis) {
  const Stage::Store& store = writer.stores[0];
  const auto only_use = [](const Dims& index, const Axis& variable) -> std::optional<size_t> {
    const auto has_it = [&](const Expr& part) { return uses(part, variable); };
    if (std::ranges::count_if(index, has_it) != 1) return {};
    return std::ranges::find_if(index, has_it) - index.begin();
  };
  const auto dimension = only_use(store.index, writer.axes[axis]);
  if (!dimension || store.index[*dimension] != writer.axes[axis]) return {};
  std::optional<Halo> halo;
  for (const Expr& load : reader.loads()) {
    if (loaded(load) != store.target) continue;
    const Expr& index = load.arg(*dimension);
    const Axis& along = reader.axes[axis];
    // The window must move by a whole stride, and be the same for all sizes and inputs.
    if (only_use(load.args(), along) != dimension || coefficient_of(index, along).value_or(0) < 1 ||
        index->has_loads || substitute(index, {along}, {0})->has_symbols)
      return {};
    const auto [slopes, low, high] = affine_bounds(index, {along});
    const Halo own{*dimension, std::llround(slopes[0]), std::llround(std::ceil(low)),
                   std::llround(std::floor(high))};
    if (!halo) halo = own;
    if (halo->stride != own.stride) return {};
    halo->low = std::min(halo->low, own.low);
    halo->high = std::max(halo->high, own.high);
  }
  return halo;
}

/// Long sums need splitting, and the windows of a contraction have algorithms of their own.
bool runs_in_bands(const Stage& stage, const Constants& constants) {
  constexpr int64_t kMostTerms = 1 << 13;
  for (const Stage::Reduction& reduction : stage.reductions) {
    if (points(reduction.axes).as_integer().value_or(kMostTerms + 1) > kMostTerms) return false;
  }
  const auto contraction = as_contraction(stage, constants);
  if (!contraction) return !stage.ordered;
  for (const Expr& load : find_all(contraction->left, Op::Load)) {
    for (const Expr& index : load.args()) {
      if (!used_axes(index, contraction->rows).empty() && !used_axes(index, contraction->depth).empty())
        return false;
    }
  }
  return true;
}

/// Whether each dimension of what `writer` stores is one of its axes, or else is read only where it is
/// written.
bool fills_tiles(const Stage& writer, const Stage& reader) {
  const Stage::Store& store = writer.stores[0];
  const Axes axes = writer.axes + store.inner;
  if (points(axes) != product(store.target.shape())) return false;
  for (size_t i = 0; i < store.index.size(); ++i) {
    if (store.index[i].op() == Op::Variable && store.index[i].arg(0) == store.target.shape()[i]) continue;
    for (const Expr& load : reader.loads()) {
      if (loaded(load) == store.target && !(load.arg(i).is(0) && store.target.shape()[i].is(1))) return false;
    }
  }
  return true;
}

/// The halo of each stage but the first, if all line up along `axis` and agree exactly on the axes before
/// it.
std::optional<std::vector<Halo>> aligned_halos(std::span<const Stage* const> stages, size_t axis) {
  for (const Stage* stage : stages) {
    if (stage->axes.size() <= axis + stage->stores[0].inner.empty() ||
        !points(Axes(stage->axes.begin() + axis, stage->axes.end()) + stage->stores[0].inner).as_integer())
      return {};
  }
  std::vector<Halo> halos;
  for (size_t i = 1; i < stages.size(); ++i) {
    if (!fills_tiles(*stages[i - 1], *stages[i])) return {};
    for (size_t outer = 0; outer <= axis; ++outer) {
      const auto halo = infer_halo(*stages[i - 1], *stages[i], outer);
      if (!halo) return {};
      if (outer == axis) {
        halos.push_back(*halo);
      } else if (halo->stride != 1 || halo->low != 0 || halo->high != 0 ||
                 stages[i - 1]->axes[outer].extent() != stages[i]->axes[outer].extent()) {
        return {};
      }
    }
  }
  return halos;
}

/// The cost of a whole stage.
struct Work {
  double cycles = 0, stored_bytes = 0, weight_bytes = 0;
};

Work work_of(const Stage& stage, const Context& context) {
  Work work;
  int64_t each = 0;
  for (const Stage::Reduction& reduction : stage.reductions) each += count_hint(reduction.axes);
  for (const Stage::Store& store : stage.stores) {
    each += count_hint(store.inner) * (2 + arithmetic_cost(store.value));
    work.stored_bytes += 4 * real(count_hint(store.target));
  }
  work.cycles = real(count_hint(stage.axes) * each) / (2 * context.target.family.vector_width);
  for (const Expr& load : stage.loads()) {
    if (context.constants.contains(load)) work.weight_bytes += 4 * real(count_hint(loaded(load)));
  }
  return work;
}

/// Cycles for each byte that writing a tensor and reading it again cost beyond the same in L2.
double round_trip(double bytes, const Family& family) {
  constexpr double kThroughL3 = 0.08, kThroughMemory = 0.25, kL3Bytes = 8 << 20;
  if (2 * bytes <= real(family.l2_bytes * family.compute_units)) return 0;
  return bytes <= kL3Bytes ? kThroughL3 : kThroughMemory;
}

/// Loads from local memory have no checks of their own.
Expr checked_load(const Value& tile, const Dims& index) {
  Dims nearest;
  for (size_t i = 0; i < index.size(); ++i) nearest.push_back(clamp(index[i], 0, tile.shape()[i] - 1));
  return select(inside(index, tile.shape()), tile.at(nearest), Expr::integer(tile.dtype(), 0));
}

}  // namespace

Banding choose_bands(std::span<const Stage* const> stages, const Context& context) {
  // A stage starts and ends each band with partly filled tiles.
  constexpr double kCyclesToStart = 1000, kWeightByteFromL2 = 1. / 48, kWeightByteFromL3 = 1. / 8;
  const Family& family = context.target.family;
  const double room = real(std::min(context.target.limits.local_memory_bytes, family.l2_bytes)) / 2,
               cores = family.compute_units;
  std::vector<Work> works;
  double apart = 0, weights = 0;
  for (const Stage* stage : stages) {
    const Work& work = works.emplace_back(work_of(*stage, context));
    const double trip = stage == stages.back() ? 0 : round_trip(work.stored_bytes, family);
    if ((trip == 0 && stage != stages.back()) || !runs_in_bands(*stage, context.constants)) return {};
    apart += (work.cycles + trip * work.stored_bytes) / cores;
    weights += work.weight_bytes;
  }

  Banding best;
  for (size_t axis = 0; axis < 2; ++axis) {
    const auto halos = aligned_halos(stages, axis);
    if (!halos) continue;
    const Axes& last = stages.back()->axes;
    const int64_t outer = count_hint(Axes(last.begin(), last.begin() + axis)),
                  size = size_hint(last[axis].extent());
    for (int64_t rows = 1; rows <= size; rows += 1 + rows / 16) {
      double band = 0, bytes = 0;
      int64_t own = rows;
      for (size_t i = stages.size(); i-- > 0;) {
        const int64_t all = size_hint(stages[i]->axes[axis].extent());
        const bool passes_on = i + 1 < stages.size();
        if (passes_on) own = std::min((*halos)[i].span(own), all);
        const double share = real(own) / real(outer * all);
        band += share * works[i].cycles + kCyclesToStart;
        if (passes_on) bytes += share * works[i].stored_bytes;
      }
      if (bytes > room) break;
      band += weights * (bytes + weights <= 1.5 * room ? kWeightByteFromL2 : kWeightByteFromL3);
      const double time = cpu_turns(outer * gingham::ceil_div(size, rows), family) * band;
      if (apart - time > best.gain) best = {axis, rows, apart - time};
    }
  }
  return best;
}

Pipeline in_bands(std::vector<Stage> stages, const Banding& banding, const Context& context) {
  const size_t axis = banding.axis;
  Dims counts = extents(stages.back().axes);
  counts.resize(axis + 1);
  const Expr size = counts[axis];
  counts[axis] = ceil_div(size, banding.rows);
  const Axis block(product(counts));
  Dims place = unflatten_index(block, counts);

  // The last band is moved back, and so is what a band needs of each tensor. An index outside the tensor is
  // then outside the tile too, and reads zero as before.
  Expr first = min(place[axis] * banding.rows, size - banding.rows);
  int64_t rows = banding.rows;
  for (size_t i = stages.size(); i-- > 0;) {
    Stage& stage = stages[i];
    fold_scale_into_weights(stage, context.constants);
    const Axis row(rows);
    place[axis] = first + row;
    if (i > 0) {
      Stage::Store& store = stages[i - 1].stores[0];
      const Halo halo = *infer_halo(stages[i - 1], stage, axis);
      const int64_t all = size_hint(store.target.shape()[halo.dimension]);
      const bool pads = halo.low < 0 || halo.span(size_hint(stage.axes[axis].extent())) + halo.low > all;
      rows = std::min(halo.span(rows), all);
      first = pads ? clamp(first * halo.stride + halo.low, 0, all - rows) : first * halo.stride + halo.low;

      // The tile is laid out in the order of its writer's axes.
      const Axes order = stages[i - 1].axes + store.inner;
      const Axes kept(order.begin() + axis, order.end());
      Dims shape = extents(kept);
      shape[0] = rows;
      const Value tile = context.layouts.add_tile(store.target.dtype(), shape);
      const auto in_tile = [&](const Dims& index) {
        Dims own;
        for (const Axis& along : kept) own.push_back(index[index_in(store.index, along)]);
        own[0] = own[0] - first;
        return own;
      };
      stage.rewrite(load_replacement([&](const Value& source, const Dims& index) {
        return source == store.target ? checked_load(tile, in_tile(index)) : source.at(index);
      }));
      store.index = in_tile(store.index);
      store.target = tile;
    }
    stage.rewrite(substitution({stage.axes.begin(), stage.axes.begin() + axis + 1}, place));
    stage.axes.erase(stage.axes.begin(), stage.axes.begin() + axis);
    stage.axes[0] = row;
    split_divided_axes(stage);
  }
  const size_t count = stages.size();
  return {std::move(stages), block,
          TileFusion{Axis(1), context.target.limits.local_memory_bytes / 2 / static_cast<int64_t>(count)}};
}

}  // namespace gingham::codegen
