// A block of queries goes through the keys a slice at a time. It carries each row's largest score so far, the
// sum of its weights and its weighted sum of values, and rescales both sums when the largest score grows.

#include "codegen/attention.h"

#include <algorithm>
#include <limits>

#include "codegen/schedule.h"
#include "ir/index_map.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

using Formula = AttentionFormula;

constexpr int64_t kFewestQueries = 8;

bool reads(const Expr& expr, const Value& tensor) {
  return std::ranges::count(find_all(expr, Op::Load), tensor, loaded) > 0;
}

/// Weights are not rounded to the 16 bits that a model may store them in.
Expr without_casts(const Expr& expr) {
  return expr.op() == Op::Cast && is_float(expr.arg(0).type()) ? without_casts(expr.arg(0)) : expr;
}

/// A weight, and where it is not replaced by zero.
std::pair<Expr, Expr> without_mask(const Expr& expr) {
  const Expr weight = without_casts(expr);
  if (weight.op() != Op::Select || !weight.arg(2).is(0)) return {weight, true};
  return {without_casts(weight.arg(1)), weight.arg(0)};
}

/// Puts in place of a stage's axes the point at which its store writes what `load` reads.
std::optional<Rewriter> writer_of(const Stage& stage, const Expr& load) {
  const Stage::Store& store = stage.stores[0];
  if (load.op() != Op::Load || loaded(load) != store.target ||
      !inside(load.args(), store.target.shape()).is(1))
    return {};
  const Axes axes = stage.axes + store.inner;
  const auto point = invert(axes, store.index, store.target.shape(), load.args());
  return point ? std::optional(substitution(axes, *point)) : std::nullopt;
}

/// Reads the score, the mask and the treatment of NaN from the softmax's stage.
bool match_softmax(const Stage& stage, Formula& formula) {
  const Axes& row = stage.stores[0].inner;
  if (stage.reductions.size() != 2) return false;
  const Stage::Reduction &peak = stage.reductions[0], &total = stage.reductions[1];
  if (peak.reducer != Reducer::Max || total.reducer != Reducer::Sum || peak.term[0].type() != DType::Float32)
    return false;
  const auto along_row = [&](const Stage::Reduction& reduction) -> std::optional<Expr> {
    if (extents(reduction.axes) != extents(row)) return {};
    return substitute(reduction.term[0], reduction.axes, position(row));
  };
  const std::optional<Expr> score = along_row(peak);
  if (!score) return false;
  const Expr term = exp(*score - peak.result()[0]);
  if (along_row(total) != term) return false;

  auto [weight, open] = without_mask(stage.stores[0].value);
  if (weight.op() == Op::Select && weight.arg(0) == is_nan(weight.arg(2)) && weight.arg(1).is(0)) {
    formula.zero_for_nan = true;
    weight = without_casts(weight.arg(2));
  }
  if (weight != term * (1 / total.result()[0]) || reads(open, peak.results[0])) return false;

  const Contraction& mixing = formula.mixing;
  const auto [load, still_open] = without_mask(mixing.left);
  std::optional<Rewriter> at = writer_of(stage, load);
  if (!at || points(row) != points(mixing.depth)) return false;
  const auto uses_keys = [&](const Axis& axis) { return !used_axes((*at)(axis), mixing.depth).empty(); };
  if (std::ranges::any_of(stage.axes, uses_keys) ||
      (*at)(flatten_index(position(row), extents(row))) !=
          flatten_index(position(mixing.depth), extents(mixing.depth)))
    return false;
  formula.score = (*at)(*score);
  formula.open = (*at)(open)&still_open;
  return !reads(formula.open, stage.stores[0].target);
}

/// Writes out the first stage in the score.
bool match_scores(const Stage& stage, const Constants& constants, Formula& formula) {
  const Stage::Store& store = stage.stores[0];
  std::vector<Expr> loads = find_all(formula.score, Op::Load);
  std::erase_if(loads, [&](const Expr& load) { return loaded(load) != store.target; });
  const auto contraction = as_contraction(stage, constants);
  if (!contraction || loads.size() != 1 || reads(formula.open, store.target)) return false;
  std::optional<Rewriter> at = writer_of(stage, loads[0]);
  if (!at) return false;
  formula.depth = contraction->depth;
  formula.query = (*at)(contraction->left);
  formula.key = (*at)(contraction->right);
  formula.product = stage.reductions[0].result()[0];
  formula.score = replaced(formula.score, loads[0], (*at)(store.value));
  const Axes &queries = formula.mixing.rows, &keys = formula.mixing.depth;
  if (!used_axes(formula.query, keys).empty()) std::swap(formula.query, formula.key);
  return used_axes(formula.query, keys).empty() && used_axes(formula.key, queries).empty();
}

struct Tile {
  int64_t queries, keys;
};

/// Nothing if local memory has no room for a useful one.
std::optional<Tile> choose_tile(const Formula& formula, const Target& target) {
  constexpr int64_t kMostQueries = 256, kShort = 256;
  // Staging the keys and values costs a block as much as this many more queries.
  constexpr double kStagingRows = 24;
  const Contraction& mixing = formula.mixing;
  const int64_t width = target.family.vector_width, depth = typical_size(formula.depth),
                features = typical_size(mixing.columns), all_keys = typical_size(mixing.depth),
                all_queries = typical_size(mixing.rows);
  const int64_t room = std::min(target.limits.local_memory_bytes, target.family.l2_bytes) / 4;
  // The keys and the values of a slice get an eighth of the room each. A size that changes takes short tiles.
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
    return Tile{std::min(most, all_queries > kShort ? int64_t{96} : 48), keys};

  const auto time = [&](int64_t queries) {
    const int64_t groups = typical_size(mixing.batch) * gingham::ceil_div(all_queries, queries);
    return cpu_turns(groups, target.family) * (static_cast<double>(queries) + kStagingRows);
  };
  int64_t best = std::min(all_queries, kFewestQueries);
  for (int64_t queries = best; queries <= std::min(most, all_queries); ++queries) {
    if (time(queries) < time(best)) best = queries;
  }
  return Tile{best, keys};
}

class AttentionBuilder {
 public:
  AttentionBuilder(const Formula& formula, const Tile& tile, const Context& context)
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
      return place()(substitute(expr, formula_.depth, unflatten_index(depth, extents(formula_.depth))));
    };
    const Value queries = tile({row_, depth}), scores = tile({row_, key_}), weights = tile({row_, key_});
    const Stage copy{.axes = {row_, depth}, .stores = {{queries, {row_, depth}, in_tile(formula_.query)}}};

    Stage score{
        .axes = {row_, key_},
        .reductions = {make_reduction(Reducer::Sum, {depth},
                                      {queries(row_, depth) * if_key_exists(in_tile(formula_.key), 0.0)})}};
    const Expr value = replaced(in_tile(formula_.score), formula_.product, score.reductions[0].result()[0]);
    score.stores = {{scores, {row_, key_}, if_key_exists(value, lowest(DType::Float32))}};

    // A finite peak gives keys at minus infinity the weight 0 even before the first that is not.
    const Value peaks = state({row_}), fade = tile({row_});
    const Stage::Reduction largest = along_keys(Reducer::Max, scores);
    const Expr before = earlier(peaks, {row_}, std::numeric_limits<float>::lowest()),
               peak = max(before, largest.result()[0]);
    const Stage weigh{.axes = {row_},
                      .reductions = {largest},
                      .stores = {later(peaks, {row_}, peak),
                                 {fade, {row_}, exp(before - peak)},
                                 {weights, {row_, key_}, exp(scores(row_, key_) - peak), {key_}}}};
    const auto carried = [&](const Value& sums, const Dims& index, const Stage::Reduction& part) {
      return slice_.extent().is(1) ? part.result()[0]
                                   : earlier(sums, index, 0.0) * fade(row_) + part.result()[0];
    };

    const Value totals = state({row_}), inverses = tile({row_});
    Stage add{.axes = {row_}, .reductions = {along_keys(Reducer::Sum, weights)}};
    const Expr total = carried(totals, {row_}, add.reductions[0]);
    add.stores = {later(totals, {row_}, total), {inverses, {row_}, 1 / total}};

    const Expr weight = select(in_tile(formula_.open), weights(row_, key_), 0.0);
    Stage mix{.axes = {row_, feature_},
              .reductions = {make_reduction(Reducer::Sum, {key_},
                                            {weight * if_key_exists(in_tile(formula_.mixing.right), 0.0)})}};
    Pipeline pipeline{
        {copy, score, weigh, add}, block_, Chain{slice_, context_.target.limits.local_memory_bytes * 3 / 16}};
    if (slice_.extent().is(1)) {
      mix.stores = results(mixing, mix.reductions[0].result()[0], inverses(row_));
      pipeline.stages.push_back(mix);
    } else {
      const Value sums = state({row_, feature_});
      mix.stores = {later(sums, {row_, feature_}, carried(sums, {row_, feature_}, mix.reductions[0]))};
      const Expr last = sums(slice_.extent() % 2, row_, feature_);
      pipeline.stages.push_back(mix);
      pipeline.stages.push_back({.axes = {row_, feature_}, .stores = results(mixing, last, inverses(row_))});
      pipeline.chain->concludes = true;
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
    Dims all;
    for (const auto& [axes, number] : {std::pair{mixing.batch, unflatten_index(block_, blocks_)[0]},
                                       {mixing.rows, min(query_number(), points(mixing.rows) - 1)},
                                       {mixing.depth, key_number()},
                                       {mixing.columns, feature_}}) {
      std::ranges::copy(unflatten_index(number, extents(axes)), std::back_inserter(all));
    }
    return substitution(mixing.batch + mixing.rows + mixing.depth + mixing.columns, all);
  }

  Expr if_key_exists(const Expr& value, const Expr& otherwise) const {
    return select(key_number() < points(formula_.mixing.depth), value, otherwise);
  }

  Value tile(const Axes& axes) const {
    const int64_t width = context_.target.family.vector_width, length = typical(axes.back().extent());
    // An odd number of vectors to a row spreads the rows over the cache.
    const int64_t padding = axes.size() < 2 ? 0 : (gingham::ceil_div(length, width) | 1) * width - length;
    return context_.layouts.add_tile(DType::Float32, extents(axes), std::max<size_t>(axes.size(), 2) - 2,
                                     padding);
  }

  // A state has two places, which the slices use in turn, since a stage may compute a point twice.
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
    // The total is at least 1, unless all scores are at minus infinity or one is NaN.
    const Expr mean = formula_.zero_for_nan ? select(inverse <= 2.0, sum * inverse, 0.0) : sum * inverse;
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

  const Formula& formula_;
  const Context& context_;
  Axis row_, key_, feature_;
  /// How many there are over the batch, and over the queries.
  Dims blocks_;
  Axis block_, slice_;
};

}  // namespace

std::optional<Formula> match_attention(const Stage& scores, const Stage& softmax, const Stage& mixing,
                                       const Context& context) {
  constexpr int64_t kFewestKeys = 32;
  const auto contraction = as_contraction(mixing, context.constants);
  if (!contraction || contraction->left.type() != DType::Float32) return {};
  Formula formula{*contraction};
  if (!match_softmax(softmax, formula) || !match_scores(scores, context.constants, formula)) return {};
  if (formula.query.type() != DType::Float32 || !points(formula.depth + contraction->columns).as_integer() ||
      points(contraction->depth).as_integer().value_or(kFewestKeys) < kFewestKeys ||
      points(contraction->rows).as_integer().value_or(kFewestQueries) < kFewestQueries)
    return {};
  return formula;
}

std::optional<Pipeline> chain_attention(const Formula& formula, const Stage& mixing, const Context& context) {
  const std::optional<Tile> tile = choose_tile(formula, context.target);
  if (!tile) return {};
  return AttentionBuilder(formula, *tile, context).build(mixing);
}

}  // namespace gingham::codegen
