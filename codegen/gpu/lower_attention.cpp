// Attention on a GPU: an online softmax with a slice's scores, the rows' statistics and the sums in
// registers. Only the weights pass through local memory, to become the left factor of the second product.

#include "codegen/algorithms/online_softmax.h"
#include "codegen/gpu/attention.h"
#include "codegen/gpu/register_tile.h"
#include "codegen/lower/lower.h"
#include "codegen/lower/thread_reduction.h"

namespace gingham::codegen {
namespace {

class AttentionLowering {
 public:
  AttentionLowering(const Pipeline& pipeline, const GpuAttention& attention, const Context& context)
      : attention_(attention),
        stage_(pipeline.stages[0]),
        formula_(*pipeline.attention),
        mixing_(formula_.mixing),
        tiles_(formula_, attention),
        builder_(context, attention.threads()),
        row_(builder_.thread() / attention.across * 4) {
    const Dims counts{points(mixing_.batch), ceil_div(points(mixing_.rows), tiles_.queries.width)};
    const Dims group = unflatten_index(builder_.group(product(counts)), counts);
    batch_ = point_at(builder_.let(group[0], counts[0]), mixing_.batch);
    top_ = builder_.let(group[1], counts[1]) * tiles_.queries.width;
  }

  BoundKernel run() && {
    Staging queries(builder_, in_batch(formula_.query), mixing_.rows, formula_.depth, top_, tiles_.queries);
    queries.fetch(0);
    queries.publish(0);
    peak_ = builder_.declare(online_softmax::kFirstPeak, 4);
    total_ = builder_.declare(0.0, 4);
    const Dims features = starts(attention_.features);
    for (size_t i = 0; i < 4 * features.size(); ++i) sums_.push_back(builder_.declare(0.0, 4));
    builder_.loop(ceil_div(points(mixing_.depth), tiles_.keys.width), [&](const Expr& slice) {
      const Expr first = slice * tiles_.keys.width;
      mix(weigh(score(queries, first), first), first);
    });

    const Expr inverse = builder_.declare(1 / across(Reducer::Sum, total_), 4);
    std::vector<FourSums> means;
    for (size_t i = 0; i < sums_.size(); ++i) {
      const auto query = static_cast<int64_t>(i / features.size());

      means.push_back(
          {top_ + row_ + query, features[i % features.size()],
           online_softmax::normalized(sums_[i], lane_of(inverse, 4, query), formula_.zero_for_nan)});
    }
    store_sums(builder_, stage_, mixing_, batch_, means);
    return std::move(builder_).finish();
  }

 private:
  /// Where this thread's fours of keys or features start.
  Dims starts(int64_t count) const {
    Dims all;
    for (int64_t i = 0; i < count; i += 4)
      all.push_back(builder_.thread() % attention_.across * 4 + i * attention_.across);
    return all;
  }
  Expr key(size_t i) const { return starts(attention_.keys)[i / 4] + static_cast<int64_t>(i % 4); }

  Expr in_batch(const Expr& expr) const { return substitute(expr, mixing_.batch, batch_); }
  Expr across(Reducer reducer, const Expr& value) {
    return reduce_across_threads(builder_, reducer, {value}, 4, attention_.across, 1)[0];
  }

  /// A vector over this thread's queries, with `lanes` in place of the product. It is put together from
  /// scalars, since a mask may be computed in 64 bits, which no vector has.
  Expr for_queries(const Expr& expr, const Expr& key, const Expr& lanes) const {
    Expr all;
    for (int64_t lane = 3; lane >= 0; --lane) {
      const Dims position = point_at(min(top_ + row_ + lane, points(mixing_.rows) - 1), mixing_.rows) +
                            point_at(min(key, points(mixing_.depth) - 1), mixing_.depth);
      const Expr one = binding(mixing_.rows + mixing_.depth, position,
                               {{loaded(formula_.product), lane_of(lanes, 4, lane)}})(in_batch(expr));
      all = lane == 3 ? one : select(eq(lane_axis(4), lane), one, all);
    }
    return all;
  }

  /// A register over the queries for each of this thread's keys.
  std::vector<Expr> score(const Staging& queries, const Expr& first) {
    std::vector<Expr> scores;
    for (int64_t i = 0; i < attention_.keys; ++i) scores.push_back(builder_.declare(0.0, 4));
    Staging keys(builder_, in_batch(formula_.key), mixing_.depth, formula_.depth, first, tiles_.keys);
    for_each_chunk(builder_, {&keys}, [&](const Expr& chunk) {
      builder_.unrolled_loop(AttentionTiles::kChunk, [&](const Expr& step) {
        add_outer_product(builder_, keys.vectors(chunk, step, starts(attention_.keys), 4), 4,
                          queries.vectors(0, chunk * AttentionTiles::kChunk + step, {row_}, 4), scores);
      });
    });
    for (size_t i = 0; i < scores.size(); ++i) {
      builder_.assign(scores[i],
                      online_softmax::padded_score(first + key(i) < points(mixing_.depth),
                                                   for_queries(formula_.score, first + key(i), scores[i])));
    }
    return scores;
  }

  /// Raises the peaks, rescales what was summed under the old ones, and gives the tile of the weights. Each
  /// thread keeps a total of its own keys.
  Value weigh(const std::vector<Expr>& scores, const Expr& first) {
    const Expr own = builder_.declare(peak_, 4);
    for (const Expr& score : scores) builder_.assign(own, max(own, score));
    const online_softmax::Step step{peak_, across(Reducer::Max, own)};
    const Expr rescaling = builder_.declare(step.rescaling(), 4);
    builder_.assign(peak_, step.after);
    builder_.assign(total_, total_ * rescaling);
    for (size_t i = 0; i < sums_.size(); ++i)
      builder_.assign(sums_[i], sums_[i] * lane_of(rescaling, 4, static_cast<int64_t>(4 * i / sums_.size())));

    const Value weights = builder_.context().layouts.add_tile(
        DType::Float32, {tiles_.keys.width / 4, 4, tiles_.queries.width}, 0, AttentionTiles::kSkew);
    for (size_t i = 0; i < scores.size(); ++i) {
      builder_.assign(scores[i], step.weight(scores[i]));
      builder_.assign(total_, total_ + scores[i]);
      const Expr weight = formula_.open.is(1) ? scores[i]
                                              : for_queries(select(formula_.open, formula_.product, 0.0),
                                                            first + key(i), scores[i]);
      builder_.store(weights, {key(i) / 4, key(i) % 4, row_ + lane_axis(4)}, weight);
    }
    return weights;
  }

  void mix(const Value& weights, const Expr& first) {
    const Axis key(tiles_.keys.width);
    const Expr value =
        substitute(in_batch(mixing_.right), mixing_.depth, point_at(first + key, mixing_.depth));
    Staging values(builder_, select(first + key < points(mixing_.depth), value, 0.0), mixing_.columns, {key},
                   0, tiles_.values);
    for_each_chunk(builder_, {&values}, [&](const Expr& chunk) {
      builder_.unrolled_loop(AttentionTiles::kChunk, [&](const Expr& step) {
        const Expr place = chunk * AttentionTiles::kChunk + step;
        add_outer_product(builder_, {weights(place / 4, place % 4, row_ + lane_axis(4))}, 4,
                          values.vectors(chunk, step, starts(attention_.features), 4), sums_);
      });
    });
  }

  const GpuAttention& attention_;
  const Stage& stage_;
  const AttentionFormula& formula_;
  const Contraction& mixing_;
  AttentionTiles tiles_;
  KernelBuilder builder_;
  /// The group's first query, and the thread's within the group.
  Expr top_, row_;
  Dims batch_;
  /// Over the thread's queries.
  Expr peak_, total_;
  std::vector<Expr> sums_;
};

}  // namespace

BoundKernel lower_gpu_attention(const Pipeline& pipeline, const GpuAttention& schedule,
                                const Context& context) {
  return AttentionLowering(pipeline, schedule, context).run();
}

}  // namespace gingham::codegen
