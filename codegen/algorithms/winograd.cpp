#include "codegen/algorithms/winograd.h"

#include <algorithm>
#include <limits>

#include "codegen/algorithms/filters.h"
#include "codegen/algorithms/toom_cook.h"
#include "codegen/contraction.h"
#include "codegen/cpu/cost_model.h"
#include "ir/build.h"
#include "support/containers.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

// All these constants are estimates. Times are in multiply-adds.

/// The time to fetch one weight from memory, and to transform one element, on a CPU and on a GPU.
constexpr double kCpuFetch = 21, kGpuFetch = 32, kCpuTransform = 10, kGpuTransform = 60;
/// The share of the shorter of fetching and multiplying that the longer does not hide.
constexpr double kExposed = 0.3;
/// The algorithm is chosen only if it takes less than this share of the direct sum's time.
constexpr double kToWin = 0.9;
/// The fewest input and output channels over which the transforms pay.
constexpr int64_t kFewestChannels = 16;
/// In a tile fusion, the time to read a weight when all of them fit half of L2, and when they do not.
constexpr double kCachedWeight = 3, kUncachedWeight = 8;
/// The factor by which a block is slower once its tiles take more than half of their room.
constexpr double kBeyondHalfTheCache = 1.08;
/// The fewest tiles that pay for reading all the weights: in a block of a tile fusion, and in a launch.
constexpr int64_t kFewestFusedTiles = 16, kFewestLaunchedTiles = 64;
/// What may pass between launches: on a CPU as a multiple of all its L2 caches, and on a GPU in bytes.
constexpr int64_t kCpuCacheMultiple = 6, kGpuBytes = 64 << 20;

/// A row axis and a depth axis that the input sees only as their sum, `reach`.
struct Window {
  Axis row, tap, reach;
  /// Outputs of one tile along this axis.
  int64_t outputs = 1;

  int64_t taps() const { return size_hint(tap.extent()); }
  int64_t components() const { return outputs + taps() - 1; }
};

/// Finds up to two windows, and leaves `input` in terms of their reaches.
std::vector<Window> find_windows(const Contraction& contraction, Expr& input) {
  std::vector<Window> windows;
  for (const Axis& row : contraction.rows) {
    for (const Axis& tap : contraction.depth) {
      const int64_t taps = tap.extent().as_integer().value_or(0);
      if (taps < 2 || taps >= ToomCook::kMostPoints || windows.size() == 2 || !uses(input, tap) ||
          !uses(input, row))
        continue;
      const Axis reach(row.extent() + taps - 1);
      const Expr slid = substitute(input, {row, tap}, {reach, 0});
      if (substitute(slid, {reach}, {row + tap}) != input) continue;
      windows.push_back({row, tap, reach});
      input = slid;
    }
  }
  return windows;
}

/// The time for one picture, in multiply-adds for each pair of channels. Other pictures of a batch have no
/// say, so that all batch sizes share their transformed weights.
double time_of(const std::vector<Window>& windows, double channels, double columns, const Target& target) {
  const double fetch = target.family.cpu ? kCpuFetch : kGpuFetch,
               transform = target.family.cpu ? kCpuTransform : kGpuTransform;
  double tiles = 1, components = 1;
  for (const Window& window : windows) {
    tiles *= real(ceil_div(size_hint(window.row.extent()), window.outputs));
    components *= real(window.components());
  }
  const double transforms = windows[0].outputs == 1 ? 0 : tiles * transform * (1 / channels + 1 / columns);
  return components * (std::max(tiles, fetch) + kExposed * std::min(tiles, fetch) + transforms);
}

/// Sets the tile that is fastest, and says whether it beats the direct sum.
bool choose_tile(std::vector<Window>& windows, int64_t channels, int64_t columns, const Target& target) {
  const auto time = [&](const std::vector<Window>& trial) {
    return time_of(trial, real(channels), real(columns), target);
  };
  double least = kToWin * time(windows);
  std::vector<Window> trial = windows;
  for (int64_t outputs = 2; outputs < ToomCook::kMostPoints; ++outputs) {
    for (Window& window : trial)
      window.outputs = std::min(outputs, ToomCook::kMostPoints + 1 - window.taps());
    if (time(trial) < least) {
      least = time(trial);
      windows = trial;
    }
  }
  return windows[0].outputs > 1;
}

/// Transforms a tile's inputs or its products, given in row-major order, along each window in turn.
std::vector<Expr> transform_all(std::vector<Expr> elements, const std::vector<Window>& windows, bool inputs) {
  for (const Window& window : windows) {
    // Each pass takes the outermost axis and makes it the innermost, so that the order ends as it began.
    const ToomCook method(window.outputs, window.taps());
    const int64_t lines = std::ssize(elements) / method.size();
    std::vector<Expr> next;
    for (int64_t line = 0; line < lines; ++line) {
      std::vector<Expr> along;
      for (int64_t i = 0; i < method.size(); ++i) along.push_back(elements[i * lines + line]);
      append(next, inputs ? method.transform_inputs(along) : method.transform_products(along));
    }
    elements = std::move(next);
  }
  return elements;
}

std::string layer_of(const Stage& stage) { return stage.origins.empty() ? "" : stage.origins.front(); }

/// Whether the weights may have been designed to count, to copy or to keep a sign.
bool has_designed_weights(const Contraction& contraction) {
  return has_whole_filter(contraction.right, contraction.depth) ||
         has_one_signed_filter(contraction.right, contraction.depth);
}

class WinogradBuilder {
 public:
  WinogradBuilder(const Stage& stage, const Contraction& contraction, std::vector<Window> windows,
                  const Context& context)
      : stage_(stage),
        contraction_(contraction),
        windows_(std::move(windows)),
        context_(context),
        channels_(contraction.depth) {
    for (const Window& window : windows_) {
      std::erase(channels_, window.tap);
      components_.emplace_back(window.components());
      outputs_.emplace_back(window.outputs);
    }
    for (const Axis& row : contraction.rows) {
      const auto* window = find_by(windows_, row, &Window::row);
      tiles_.push_back(window ? ceil_div(row.extent(), window->outputs) : row.extent());
    }
  }

  int64_t channels() const { return count_hint(channels_); }

  Pipeline build(const Expr& input) const {
    const Axis component(product(components_));
    Pipeline pipeline;
    const Axis tile(can_fuse_tiles() ? plan_tile_fusion(pipeline) : plan_launches(pipeline));
    const Expr number = pipeline.block ? *pipeline.block * tile.extent() + tile : tile + 0;
    const Axis column(pipeline.fusion ? slice_width() : columns());
    const Expr first_column =
        pipeline.fusion ? min(pipeline.fusion->slice * column.extent(), columns() - column.extent()) : 0;
    const Dims column_at = point_at(first_column + column, contraction_.columns);

    const auto intermediate = [&](const Axes& last) {
      const Dims shape = extents(Axes{tile, component} + last);
      return pipeline.fusion ? context_.layouts.add_tile(DType::Float32, shape, 0, kPadding)
                             : temporary(DType::Float32, shape);
    };
    const Value inputs = intermediate(channels_), products = intermediate({column});
    const Expr term = inputs.at(position(Axes{tile, component} + channels_)) *
                      substitute(weights(component), contraction_.columns, column_at);
    Stage multiply{.axes = {tile, component, column},
                   .reductions = {make_reduction(Reducer::Sum, channels_, {term})}};
    multiply.stores = {{products, position(multiply.axes), multiply.reductions[0].result()[0]}};
    Stage output = output_stage(products, tile, column, number);
    output.rewrite(substitution(contraction_.columns, column_at));
    pipeline.stages = {input_stage(input, tile, min(number, product(tiles_) - 1), inputs), multiply, output};
    return pipeline;
  }

 private:
  /// In floats: one cache line. Rows that are a multiple of 4 KiB apart would share a few sets of the cache.
  static constexpr int64_t kPadding = 16;

  int64_t columns() const { return count_hint(contraction_.columns); }
  int64_t bytes_per_tile(int64_t width) const {
    return 4 * (size_hint(product(components_)) * (channels() + width) + 2 * kPadding);
  }
  /// Bytes for a tile fusion's tiles. An eighth is left for the stages' own use.
  int64_t fusion_room() const {
    return std::min(context_.target.limits.local_memory_bytes, context_.target.family.l2_bytes) * 7 / 8;
  }

  /// The columns of a tile fusion's products that are held at a time: those of one register tile.
  int64_t slice_width() const {
    const Family& family = context_.target.family;
    const int64_t vectors = ceil_div(columns(), family.vector_width);
    return std::min(columns(),
                    ceil_div(vectors, ceil_div(vectors, family.registers / 8)) * family.vector_width);
  }

  /// Whether local memory holds enough tiles to pay for reading all the weights. The batch has no say, since
  /// a tile fusion packs its weights in an order of its own.
  bool can_fuse_tiles() const {
    int64_t tiles = 1;
    for (const Window& window : windows_) tiles *= ceil_div(size_hint(window.row.extent()), window.outputs);
    const int64_t needed = tiles > kFewestFusedTiles ? kFewestFusedTiles : ceil_div(tiles, 2);
    return context_.target.family.cpu && needed * bytes_per_tile(slice_width()) <= fusion_room();
  }

  /// Chooses the tiles of a block, and how many groups share its slices.
  Expr plan_tile_fusion(Pipeline& pipeline) const {
    const double reading =
        8 * size_hint(product(components_)) * channels() * columns() > context_.target.family.l2_bytes
            ? kUncachedWeight
            : kCachedWeight;
    const int64_t tiles = size_hint(product(tiles_)), slices = ceil_div(columns(), slice_width()),
                  bytes = bytes_per_tile(slice_width());
    double least = std::numeric_limits<double>::infinity();
    int64_t best = 1;
    pipeline.fusion = TileFusion{Axis(slices), context_.target.limits.local_memory_bytes / 16, 1};
    for (int64_t size = 1; size <= tiles && size * bytes <= fusion_room(); ++size) {
      // A register tile has four to six rows, and the last is computed whole.
      const auto rows = real(std::min({round_up(size, 4), round_up(size, 5), round_up(size, 6)}));
      for (int64_t share = 1; share <= slices; ++share) {
        const int64_t groups = ceil_div(tiles, size) * ceil_div(slices, share);
        const double group = kCpuTransform * real(size) + real(share * slice_width()) * (rows + reading);
        const double time = cpu_turns(groups, context_.target.family) * group *
                            (2 * size * bytes > fusion_room() ? kBeyondHalfTheCache : 1);
        if (time >= least) continue;
        least = time;
        best = size;
        pipeline.fusion->slices_per_group = share;
      }
    }
    pipeline.block = Axis(ceil_div(product(tiles_), best));
    return best;
  }

  /// Chooses the tiles of a launch: few enough that what passes between the stages stays in a cache.
  Expr plan_launches(Pipeline& pipeline) const {
    const Family& family = context_.target.family;
    const int64_t tiles = size_hint(product(tiles_));
    const int64_t most =
        std::max(kFewestLaunchedTiles,
                 (family.cpu ? kCpuCacheMultiple * family.compute_units * family.l2_bytes : kGpuBytes) /
                     bytes_per_tile(columns()));
    if (tiles <= most) return product(tiles_);
    const int64_t size = ceil_div(tiles, ceil_div(tiles, most));
    pipeline.block = Axis(ceil_div(product(tiles_), size));
    return size;
  }

  /// Where element `offsets` of tile `number` is along each of the rows.
  Dims rows_at(const Expr& number, const Dims& offsets) const {
    Dims rows = unflatten_index(number, tiles_);
    for (size_t i = 0; i < windows_.size(); ++i) {
      Expr& row = rows[index_in(contraction_.rows, windows_[i].row)];
      row = row * windows_[i].outputs + offsets[i];
    }
    return rows;
  }

  /// The size of a tile's inputs. Along a window, the first and the last component read all of them between
  /// them. Those may cancel where the picture is smooth, which component 1 does not.
  Expr size_of(const std::vector<Expr>& components) const {
    const auto size_at = [&](const Dims& place) {
      return abs(components[size_hint(flatten_index(place, components_))]);
    };
    Expr size = size_at(Dims(windows_.size(), 1));
    const Dims corners(windows_.size(), 2);
    for (int64_t corner = 0; corner < size_hint(product(corners)); ++corner) {
      Dims place = unflatten_index(corner, corners);
      for (size_t i = 0; i < place.size(); ++i) place[i] = place[i] * (components_[i] - 1);
      size = size + size_at(place);
    }
    return size;
  }

  Stage input_stage(const Expr& input, const Axis& tile, const Expr& number, const Value& target) const {
    Compute padded{.axes = contraction_.rows, .body = input};
    for (const Window& window : windows_) std::ranges::replace(padded.axes, window.row, window.reach);
    std::vector<Expr> elements;
    for (int64_t i = 0; i < size_hint(product(components_)); ++i)
      elements.push_back(inlined(padded, rows_at(number, unflatten_index(i, components_))));
    Stage stage{.axes = Axes{tile} + channels_, .keeps_order = true};
    const std::vector<Expr> components = transform_all(elements, windows_, true);
    stage.range_checked = {
        context_.layouts.buffers().range_check(RangeCheck::Kind::Winograd, layer_of(stage_)),
        size_of(components)};
    for (const Expr& component : components) {
      Dims index = position(stage.axes);
      index.emplace(index.begin() + 1, std::ssize(stage.stores));
      stage.stores.push_back({target, index, component});
    }
    return stage;
  }

  Expr weights(const Axis& component) const {
    const Axes taps = map_to_vector(windows_, &Window::tap);
    Tensor factors(DType::Float32, {size_hint(component.extent()), count_hint(taps)});
    for (int64_t i = 0; i < factors.size(); ++i) {
      const Shape row = size_hint(unflatten_index(i / count_hint(taps), components_)),
                  column = size_hint(point_at(i % count_hint(taps), taps));
      double factor = 1;
      for (size_t w = 0; w < windows_.size(); ++w)
        factor *= ToomCook(windows_[w].outputs, windows_[w].taps()).weight_factor(row[w], column[w]);
      factors.set_real(i, factor);
    }
    const Value table = constant(std::move(factors));
    const Axes rest = channels_ + contraction_.columns;
    const Value plain = context_.constants.add(taps + rest, contraction_.right);
    Expr sum = 0.0;
    for (int64_t tap = 0; tap < count_hint(taps); ++tap) {
      sum = sum +
            substitute(plain.at(position(taps + rest)), taps, point_at(tap, taps)) * table(component, tap);
    }
    return context_.constants.add(Axes{component} + rest, sum).at(position(Axes{component} + rest));
  }

  Stage output_stage(const Value& products, const Axis& tile, const Axis& column, const Expr& number) const {
    std::vector<Expr> elements;
    for (int64_t i = 0; i < size_hint(product(components_)); ++i)
      elements.push_back(products(tile, i, column));
    Stage stage{.axes = {tile, column}, .keeps_order = true};
    int64_t output = 0;
    for (const Expr& sum : transform_all(elements, windows_, false)) {
      const Dims rows = rows_at(number, unflatten_index(output++, outputs_));
      Rewriter bind = binding(contraction_.rows, rows, {{stage_.reductions[0].results[0], sum}});
      for (const Stage::Store& store : stage_.stores) {
        stage.stores.push_back({store.target,
                                bind(store.index),
                                bind(store.value),
                                {},
                                inside(rows, extents(contraction_.rows))});
      }
    }
    return stage;
  }

  const Stage& stage_;
  const Contraction& contraction_;
  std::vector<Window> windows_;
  const Context& context_;
  /// The depth axes that are not taps.
  Axes channels_;
  /// Along each window: a tile's components and its outputs. Along each row axis: the tiles.
  Dims components_, outputs_, tiles_;
};

}  // namespace

std::optional<Pipeline> as_winograd(const Stage& stage, const Context& context) {
  const Buffers& buffers = context.layouts.buffers();
  if (stage.exact || !buffers.storage().may_transform_weights() || !buffers.can_check_ranges() ||
      buffers.storage().direct_sums.contains(layer_of(stage)))
    return {};
  if (context.target.family.cpu && !is_native_cpu(context.target)) return {};
  const auto contraction = as_contraction(stage, context.constants);
  if (!contraction || !contraction->batch.empty() || !has_float32_weights(*contraction, context.constants))
    return {};
  Expr input = contraction->left;
  std::vector<Window> windows = find_windows(*contraction, input);
  const int64_t columns = count_hint(contraction->columns);
  int64_t channels = count_hint(contraction->depth);
  for (const Window& window : windows) channels /= window.taps();
  if (windows.empty() || std::min(channels, columns) < kFewestChannels) return {};
  if (!choose_tile(windows, channels, columns, context.target) || has_designed_weights(*contraction))
    return {};
  return WinogradBuilder(stage, *contraction, std::move(windows), context).build(input);
}

}  // namespace gingham::codegen
