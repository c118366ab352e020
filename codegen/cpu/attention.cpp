// Attention on a CPU: a block of queries goes through the keys a slice at a time, with an online softmax.

#include "codegen/cpu/attention.h"

#include <algorithm>

#include "codegen/algorithms/online_softmax.h"
#include "codegen/cpu/cost_model.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

struct Tile {
  int64_t queries, keys;
};

/// Nothing if local memory has no room for a useful one.
std::optional<Tile> choose_tile(const AttentionFormula& formula, const Target& target) {
  // All these constants are estimates; see cpu/cost_model.h.
  // The most queries of a block, and the most keys of a slice. A sequence up to that long counts as short.
  constexpr int64_t kMostQueries = 256, kShort = 256;
  // The queries of a block when their number changes between runs, for short and for long sequences.
  constexpr int64_t kQueriesIfShort = 48, kQueriesIfLong = 96;
  // Staging the keys and values costs a block as much as this many more queries.
  constexpr double kStagingRows = 24;
  const Contraction& mixing = formula.mixing;
  const int64_t width = target.family.vector_width, depth = count_hint(formula.depth),
                features = count_hint(mixing.columns), all_keys = count_hint(mixing.depth),
                all_queries = count_hint(mixing.rows);
  const int64_t room = std::min(target.limits.local_memory_bytes, target.family.l2_bytes) / 4;
  // The room is in floats. The keys and the values of a slice get an eighth of it each, and the queries'
  // tiles five eighths. A size that changes takes short tiles.
  const int64_t most_keys =
      std::min<int64_t>(kShort, room / 8 / (std::max(depth, features) + width)) / width * width;
  if (most_keys < width) return {};
  const int64_t keys =
      points(mixing.depth).as_integer()
          ? round_up(gingham::ceil_div(all_keys, gingham::ceil_div(all_keys, most_keys)), width)
          : std::min(most_keys, all_keys > 2 * kShort ? kShort : 4 * width);
  const int64_t most = std::min(kMostQueries, room * 5 / 8 / (2 * (keys + features) + depth + 4 * width));
  if (most < kFewestQueries) return {};
  if (!points(mixing.rows).as_integer())
    return Tile{std::min(most, all_queries > kShort ? kQueriesIfLong : kQueriesIfShort), keys};

  const auto time = [&](int64_t queries) {
    const int64_t groups = count_hint(mixing.batch) * gingham::ceil_div(all_queries, queries);
    return cpu_turns(groups, target.family) * (real(queries) + kStagingRows);
  };
  int64_t best = std::min(all_queries, kFewestQueries);
  for (int64_t queries = best; queries <= std::min(most, all_queries); ++queries) {
    if (time(queries) < time(best)) best = queries;
  }
  return Tile{best, keys};
}

class AttentionBuilder {
 public:
  AttentionBuilder(const AttentionFormula& formula, const Tile& tile, const Context& context)
      : formula_(formula),
        context_(context),
        row_(tile.queries),
        key_(tile.keys),
        feature_(points(formula.mixing.columns)),
        blocks_{points(formula.mixing.batch), ceil_div(points(formula.mixing.rows), tile.queries)},
        block_(product(blocks_)),
        slice_(ceil_div(points(formula.mixing.depth), tile.keys)) {}

  Pipeline build(const Stage& mixing) const {
    const Axis depth(points(formula_.depth));
    const auto in_tile = [&](const Expr& expr) {
      return place()(substitute(expr, formula_.depth, point_at(depth, formula_.depth)));
    };
    const Value queries = tile({row_, depth}), scores = tile({row_, key_}), weights = tile({row_, key_});
    const Stage copy{.axes = {row_, depth}, .stores = {{queries, {row_, depth}, in_tile(formula_.query)}}};

    Stage score{.axes = {row_, key_},
                .reductions = {make_reduction(
                    Reducer::Sum, {depth},
                    {queries(row_, depth) * select(key_exists(), in_tile(formula_.key), 0.0)})}};
    const Expr value = replaced(in_tile(formula_.score), formula_.product, score.reductions[0].result()[0]);
    score.stores = {{scores, {row_, key_}, online_softmax::padded_score(key_exists(), value)}};

    const Value peaks = state({row_}), rescaling = tile({row_});
    const Stage::Reduction largest = along_keys(Reducer::Max, scores);
    const Expr before = earlier(peaks, {row_}, online_softmax::kFirstPeak);
    const online_softmax::Step step{before, max(before, largest.result()[0])};
    const Stage weigh{.axes = {row_},
                      .reductions = {largest},
                      .stores = {later(peaks, {row_}, step.after),
                                 {rescaling, {row_}, step.rescaling()},
                                 {weights, {row_, key_}, step.weight(scores(row_, key_)), {key_}}}};
    const auto carried = [&](const Value& sums, const Dims& index, const Stage::Reduction& part) {
      return slice_.extent().is(1) ? part.result()[0]
                                   : earlier(sums, index, 0.0) * rescaling(row_) + part.result()[0];
    };

    const Value totals = state({row_}), inverses = tile({row_});
    Stage add{.axes = {row_}, .reductions = {along_keys(Reducer::Sum, weights)}};
    const Expr total = carried(totals, {row_}, add.reductions[0]);
    add.stores = {later(totals, {row_}, total), {inverses, {row_}, 1 / total}};

    const Expr weight = select(in_tile(formula_.open), weights(row_, key_), 0.0);
    Stage mix{
        .axes = {row_, feature_},
        .reductions = {make_reduction(Reducer::Sum, {key_},
                                      {weight * select(key_exists(), in_tile(formula_.mixing.right), 0.0)})}};
    // A stage may use three sixteenths of local memory for staging; see choose_tile() for the rest.
    Pipeline pipeline{{copy, score, weigh, add},
                      block_,
                      TileFusion{slice_, context_.target.limits.local_memory_bytes * 3 / 16}};
    if (slice_.extent().is(1)) {
      mix.stores = results(mixing, mix.reductions[0].result()[0], inverses(row_));
      pipeline.stages.push_back(mix);
    } else {
      const Value sums = state({row_, feature_});
      mix.stores = {later(sums, {row_, feature_}, carried(sums, {row_, feature_}, mix.reductions[0]))};
      const Expr last = sums(slice_.extent() % 2, row_, feature_);
      pipeline.stages.push_back(mix);
      pipeline.stages.push_back({.axes = {row_, feature_}, .stores = results(mixing, last, inverses(row_))});
      pipeline.fusion->concludes = true;
    }
    for (Stage& stage : pipeline.stages) stage.keeps_order = true;
    return pipeline;
  }

 private:
  Expr query_number() const { return unflatten_index(block_, blocks_)[1] * row_.extent() + row_; }
  Expr key_number() const { return slice_ * key_.extent() + key_; }

  /// Puts the place in the tile for the formula's axes. Spare rows repeat the last query.
  Rewriter place() const {
    const Contraction& mixing = formula_.mixing;
    const Dims all = point_at(unflatten_index(block_, blocks_)[0], mixing.batch) +
                     point_at(min(query_number(), points(mixing.rows) - 1), mixing.rows) +
                     point_at(key_number(), mixing.depth) + point_at(feature_, mixing.columns);
    return substitution(mixing.batch + mixing.rows + mixing.depth + mixing.columns, all);
  }

  Expr key_exists() const { return key_number() < points(formula_.mixing.depth); }

  Value tile(const Axes& axes) const {
    const int64_t width = context_.target.family.vector_width, length = size_hint(axes.back().extent());
    // An odd number of vectors to a row spreads the rows over the cache.
    const int64_t padding = axes.size() < 2 ? 0 : (gingham::ceil_div(length, width) | 1) * width - length;
    return context_.layouts.add_tile(DType::Float32, extents(axes), std::max<size_t>(axes.size(), 2) - 2,
                                     padding);
  }

  // A state has two copies, which the slices use in turn, since a stage may compute a point twice.
  Value state(const Axes& axes) const {
    return context_.layouts.add_tile(DType::Float32, extents(Axes{Axis(2)} + axes));
  }
  Expr earlier(const Value& state, Dims index, double start) const {
    index.insert(index.begin(), slice_ % 2);
    return select(slice_ > 0, state.at(index), start);
  }
  Stage::Store later(const Value& state, Dims index, const Expr& value) const {
    index.insert(index.begin(), (slice_ + 1) % 2);
    return {state, index, value};
  }

  Stage::Reduction along_keys(Reducer reducer, const Value& source) const {
    const Axis key(key_.extent());
    return make_reduction(reducer, {key}, {source(row_, key)});
  }

  std::vector<Stage::Store> results(const Stage& mixing, const Expr& sum, const Expr& inverse) const {
    const Expr mean = online_softmax::normalized(sum, inverse, formula_.zero_for_nan);
    std::vector<Stage::Store> stores;
    Rewriter at = place();
    for (const Stage::Store& store : mixing.stores) {
      stores.push_back({store.target,
                        at(store.index),
                        replaced(at(store.value), mixing.reductions[0].result()[0], mean),
                        {},
                        query_number() < points(formula_.mixing.rows)});
    }
    return stores;
  }

  const AttentionFormula& formula_;
  const Context& context_;
  Axis row_, key_, feature_;
  /// How many there are over the batch, and over the queries.
  Dims blocks_;
  Axis block_, slice_;
};

}  // namespace

std::optional<Pipeline> fuse_cpu_attention(const AttentionFormula& formula, const Stage& mixing,
                                           const Context& context) {
  const std::optional<Tile> tile = choose_tile(formula, context.target);
  if (!tile) return {};
  return AttentionBuilder(formula, *tile, context).build(mixing);
}

}  // namespace gingham::codegen
