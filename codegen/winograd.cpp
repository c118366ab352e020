#include "codegen/winograd.h"

#include <algorithm>

#include "codegen/contraction.h"
#include "codegen/toom_cook.h"
#include "ir/build.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// A row axis and a depth axis that the input sees only as their sum, `reach`.
struct Window {
  Axis row, tap, reach;
  /// Outputs of one tile along this axis.
  int64_t outputs = 1;

  int64_t taps() const { return typical(tap.extent()); }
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
  // What fetching one weight from memory costs, and transforming one element.
  const double fetch = target.family.cpu ? 21 : 60, transform = target.family.cpu ? 10 : 120;
  double tiles = 1, components = 1;
  for (const Window& window : windows) {
    tiles *= static_cast<double>(ceil_div(typical(window.row.extent()), window.outputs));
    components *= static_cast<double>(window.components());
  }
  const double transforms = windows[0].outputs == 1 ? 0 : tiles * transform * (1 / channels + 1 / columns);
  return components * (std::max(tiles, fetch) + 0.3 * std::min(tiles, fetch) + transforms);
}

/// Sets the tile that is fastest, and says whether it beats the direct sum.
bool choose_tile(std::vector<Window>& windows, int64_t channels, int64_t columns, const Target& target) {
  const auto time = [&](const std::vector<Window>& trial) {
    return time_of(trial, static_cast<double>(channels), static_cast<double>(columns), target);
  };
  double least = 0.9 * time(windows);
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
      std::ranges::copy(inputs ? method.transform_inputs(along) : method.transform_products(along),
                        std::back_inserter(next));
    }
    elements = std::move(next);
  }
  return elements;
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
      const auto window = std::ranges::find(windows_, row, &Window::row);
      tiles_.push_back(window == windows_.end() ? row.extent() : ceil_div(row.extent(), window->outputs));
    }
  }

  int64_t channels() const { return typical_size(channels_); }

  Pipeline build(const Expr& input) const {
    const Axis component(product(components_));
    const Axes& columns = contraction_.columns;
    const int64_t tile_bytes = 4 * typical(component.extent()) * (channels() + typical_size(columns));
    const int64_t weight_bytes = 4 * typical(component.extent()) * channels() * typical_size(columns);
    Pipeline pipeline;
    const Axis tile(choose_block(tile_bytes, weight_bytes, pipeline));
    const Expr number = pipeline.block ? *pipeline.block * tile.extent() + tile : tile + 0;

    const auto intermediate = [&](const Axes& last) {
      const Dims shape = extents(Axes{tile, component} + last);
      // Rows that are a multiple of 4 KiB apart would share a few places in the cache.
      return pipeline.local ? context_.layouts.add_tile(DType::Float32, shape, 0, 16)
                            : temporary(DType::Float32, shape);
    };
    const Value inputs = intermediate(channels_), products = intermediate(columns);
    const Expr term = inputs.at(position(Axes{tile, component} + channels_)) * weights(component);
    Stage multiply{.axes = Axes{tile, component} + columns,
                   .reductions = {make_reduction(Reducer::Sum, channels_, {term})}};
    multiply.stores = {{products, position(multiply.axes), multiply.reductions[0].result()[0]}};
    pipeline.stages = {input_stage(input, tile, min(number, product(tiles_) - 1), inputs), multiply,
                       output_stage(products, tile, number)};
    return pipeline;
  }

 private:
  /// The tiles that go through all three stages together: few enough that what passes between them stays in a
  /// cache.
  Expr choose_block(int64_t tile_bytes, int64_t weight_bytes, Pipeline& pipeline) const {
    constexpr int64_t kFewestRows = 64;
    const Target& target = context_.target;
    const int64_t tiles = typical(product(tiles_)), units = target.family.compute_units,
                  l2 = target.family.l2_bytes;
    int64_t best = 0;
    if (target.family.cpu && target.limits.loop_iterations == 0 && weight_bytes <= 4 * l2 &&
        tiles * tile_bytes > units * l2) {
      // Each block reads all the weights, at about the cost of two tiles.
      const auto time = [&](int64_t size) { return ceil_div(ceil_div(tiles, size), units) * (size + 2); };
      for (const int64_t size : {10, 12, 14, 18, 20, 24, 28}) {
        const bool fits = size * tile_bytes <= std::min(target.limits.local_memory_bytes, l2) / 2;
        if (fits && (best == 0 || time(size) < time(best))) best = size;
      }
    }
    pipeline.local = best > 0;
    if (!pipeline.local) {
      const int64_t most =
          std::max(kFewestRows, (target.family.cpu ? 6 * units * l2 : int64_t{64} << 20) / tile_bytes);
      if (tiles <= most) return product(tiles_);
      best = ceil_div(tiles, ceil_div(tiles, most));
    }
    pipeline.block = Axis(ceil_div(product(tiles_), best));
    return best;
  }

  /// Where element `offsets` of tile `number` is along each of the rows.
  Dims rows_at(const Expr& number, const Dims& offsets) const {
    Dims rows = unflatten_index(number, tiles_);
    for (size_t i = 0; i < windows_.size(); ++i) {
      Expr& row = rows[std::ranges::find(contraction_.rows, windows_[i].row) - contraction_.rows.begin()];
      row = row * windows_[i].outputs + offsets[i];
    }
    return rows;
  }

  static Dims index_of(const Axis& tile, int64_t component, const Axes& last) {
    Dims index = position(Axes{tile, tile} + last);
    index[1] = component;
    return index;
  }

  Stage input_stage(const Expr& input, const Axis& tile, const Expr& number, const Value& target) const {
    Compute padded{.axes = contraction_.rows, .body = input};
    for (const Window& window : windows_) std::ranges::replace(padded.axes, window.row, window.reach);
    std::vector<Expr> elements;
    for (int64_t i = 0; i < typical(product(components_)); ++i)
      elements.push_back(inlined(padded, rows_at(number, unflatten_index(i, components_))));
    Stage stage{.axes = Axes{tile} + channels_, .keeps_order = true};
    for (const Expr& component : transform_all(elements, windows_, true)) {
      stage.stores.push_back({target, index_of(tile, std::ssize(stage.stores), channels_), component});
    }
    return stage;
  }

  Expr weights(const Axis& component) const {
    Axes taps;
    for (const Window& window : windows_) taps.push_back(window.tap);
    Tensor factors(DType::Float32, {typical(component.extent()), typical_size(taps)});
    for (int64_t i = 0; i < factors.size(); ++i) {
      const Shape row = typical(unflatten_index(i / typical_size(taps), components_)),
                  column = typical(unflatten_index(i % typical_size(taps), extents(taps)));
      double factor = 1;
      for (size_t w = 0; w < windows_.size(); ++w)
        factor *= ToomCook(windows_[w].outputs, windows_[w].taps()).weight_factor(row[w], column[w]);
      factors.set_real(i, factor);
    }
    const Value table = constant(std::move(factors));
    const Axes rest = channels_ + contraction_.columns;
    const Value plain = context_.constants.add(taps + rest, contraction_.right);
    Expr sum = 0.0;
    for (int64_t tap = 0; tap < typical_size(taps); ++tap) {
      sum = sum + substitute(plain.at(position(taps + rest)), taps, unflatten_index(tap, extents(taps))) *
                      table(component, tap);
    }
    return context_.constants.add(Axes{component} + rest, sum).at(position(Axes{component} + rest));
  }

  Stage output_stage(const Value& products, const Axis& tile, const Expr& number) const {
    std::vector<Expr> elements;
    for (int64_t i = 0; i < typical(product(components_)); ++i)
      elements.push_back(products.at(index_of(tile, i, contraction_.columns)));
    Stage stage{.axes = Axes{tile} + contraction_.columns, .keeps_order = true};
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
  constexpr int64_t kFewestChannels = 16;
  const auto contraction = as_contraction(stage, context.constants);
  if (!contraction || !contraction->batch.empty() || !context.constants.contains(contraction->right))
    return {};
  const auto is_float32 = [](const Expr& load) { return load.type() == DType::Float32; };
  if (!is_float32(contraction->right) ||
      !std::ranges::all_of(find_all(contraction->right, Op::Load), is_float32))
    return {};
  if (find_all(contraction->right, Op::Variable).size() !=
      used_axes(contraction->right, stage.axes + contraction->depth).size())
    return {};
  Expr input = contraction->left;
  std::vector<Window> windows = find_windows(*contraction, input);
  const int64_t columns = typical_size(contraction->columns);
  int64_t channels = typical_size(contraction->depth);
  for (const Window& window : windows) channels /= window.taps();
  if (windows.empty() || !points(contraction->depth + contraction->columns).as_integer() ||
      std::min(channels, columns) < kFewestChannels)
    return {};
  if (!choose_tile(windows, channels, columns, context.target)) return {};
  return WinogradBuilder(stage, *contraction, std::move(windows), context).build(input);
}

}  // namespace gingham::codegen
