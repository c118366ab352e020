// The method of algorithms/attention_cpu.cpp, with a slice's scores, the rows' statistics and the sums in
// registers. Only the weights pass through local memory, to become the left factor of the second product.

#include "codegen/gpu/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "codegen/gpu/cost_model.h"
#include "codegen/gpu/register_tile.h"
#include "codegen/gpu/staging.h"
#include "codegen/lower/thread_reduction.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

constexpr int64_t kChunk = 16, kSkew = 4;

/// A group's tiles in local memory.
struct Tiles {
  explicit Tiles(const GpuAttention& attention)
      : queries{4 * attention.down, round_up(count_hint(attention.formula.depth), kChunk), 1},
        keys{attention.across * attention.keys, kChunk, 2},
        values{attention.across * attention.features, kChunk, 2} {}

  Staging::Shape queries, keys, values;
};

GroupCost cost_of(const GpuAttention& attention, const Family& family) {
  constexpr int64_t kOtherRegisters = 56, kSoftmax = 25, kMove = 3;
  const Tiles tiles(attention);
  const int64_t threads = attention.down * attention.across, depth = tiles.queries.chunk,
                keys = tiles.keys.width;
  const int64_t staged = kChunk * std::max(keys, tiles.values.width) / threads;
  // The weights, and what the two merges between threads take.
  int64_t bytes = round_up(keys * (4 * tiles.queries.width + kSkew), 64) + 2 * round_up(18 * threads, 128);
  for (const Staging::Shape& shape : {tiles.queries, tiles.keys, tiles.values})
    bytes += Staging::bytes(shape);
  // For one slice. A read of local memory holds up about as much as four multiply-adds.
  const int64_t instructions = depth * (5 * attention.keys + 4) + keys * (5 * attention.features + 4) +
                               4 * attention.keys * kSoftmax +
                               kMove * keys * (depth + tiles.values.width) / threads;
  const int64_t slices = gingham::ceil_div(count_hint(attention.formula.mixing.depth), keys),
                chunks = (depth + keys) / kChunk;
  const auto all = static_cast<double>(slices * instructions);
  return {threads,
          4 * (attention.keys + attention.features) + 2 * staged + kOtherRegisters,
          bytes,
          issue_cycles(all, threads, family),
          std::max(serial_cycles(all, family), static_cast<double>(slices * chunks) * kMemoryLatency) +
              static_cast<double>(2 * slices) * kMemoryLatency,
          issue_cycles(all, threads, family)};
}

class AttentionLowering {
 public:
  AttentionLowering(const GpuAttention& attention, const Context& context)
      : attention_(attention),
        formula_(attention.formula),
        mixing_(formula_.mixing),
        tiles_(attention),
        builder_(context, attention.down * attention.across),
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
    // A finite peak gives keys at minus infinity the weight 0 even before the first that is not.
    peak_ = builder_.declare(static_cast<double>(std::numeric_limits<float>::lowest()), 4);
    total_ = builder_.declare(0.0, 4);
    const Dims features = starts(attention_.features);
    for (size_t i = 0; i < 4 * features.size(); ++i) sums_.push_back(builder_.declare(0.0, 4));
    builder_.loop(ceil_div(points(mixing_.depth), tiles_.keys.width), [&](const Expr& slice) {
      const Expr first = slice * tiles_.keys.width;
      mix(weigh(score(queries, first), first), first);
    });

    // The total is at least 1, unless all scores are at minus infinity or one is NaN.
    const Expr inverse = builder_.declare(1 / across(Reducer::Sum, total_), 4);
    std::vector<FourSums> means;
    for (size_t i = 0; i < sums_.size(); ++i) {
      const auto query = static_cast<int64_t>(i / features.size());
      const Expr factor = lane_of(inverse, 4, query), mean = sums_[i] * factor;
      means.push_back({top_ + row_ + query, features[i % features.size()],
                       formula_.zero_for_nan ? select(factor <= 2.0, mean, 0.0) : mean});
    }
    store_sums(builder_, attention_.mixing, mixing_, batch_, means);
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
      builder_.unrolled_loop(kChunk, [&](const Expr& step) {
        add_outer_product(builder_, keys.vectors(chunk, step, starts(attention_.keys), 4), 4,
                          queries.vectors(0, chunk * kChunk + step, {row_}, 4), scores);
      });
    });
    for (size_t i = 0; i < scores.size(); ++i) {
      builder_.assign(scores[i],
                      select(first + key(i) < points(mixing_.depth),
                             for_queries(formula_.score, first + key(i), scores[i]), lowest(DType::Float32)));
    }
    return scores;
  }

  /// Raises the peaks, fades what was summed under the old ones, and gives the tile of the weights. Each
  /// thread keeps a total of its own keys.
  Value weigh(const std::vector<Expr>& scores, const Expr& first) {
    const Expr own = builder_.declare(peak_, 4);
    for (const Expr& score : scores) builder_.assign(own, max(own, score));
    const Expr peak = across(Reducer::Max, own), fade = builder_.declare(exp(peak_ - peak), 4);
    builder_.assign(peak_, peak);
    builder_.assign(total_, total_ * fade);
    for (size_t i = 0; i < sums_.size(); ++i)
      builder_.assign(sums_[i], sums_[i] * lane_of(fade, 4, static_cast<int64_t>(4 * i / sums_.size())));

    // Neighbouring threads store four keys apart, and the skew puts those in different banks.
    const Value weights = builder_.context().layouts.add_tile(
        DType::Float32, {tiles_.keys.width / 4, 4, tiles_.queries.width}, 0, kSkew);
    for (size_t i = 0; i < scores.size(); ++i) {
      builder_.assign(scores[i], exp(scores[i] - peak));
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
      builder_.unrolled_loop(kChunk, [&](const Expr& step) {
        const Expr place = chunk * kChunk + step;
        add_outer_product(builder_, {weights(place / 4, place % 4, row_ + lane_axis(4))}, 4,
                          values.vectors(chunk, step, starts(attention_.features), 4), sums_);
      });
    });
  }

  const GpuAttention& attention_;
  const AttentionFormula& formula_;
  const Contraction& mixing_;
  Tiles tiles_;
  KernelBuilder builder_;
  /// The group's first query, and the thread's within the group.
  Expr top_, row_;
  Dims batch_;
  /// Over the thread's queries.
  Expr peak_, total_;
  std::vector<Expr> sums_;
};

}  // namespace

std::optional<GpuAttention> tile_attention(const AttentionFormula& formula, const Stage& mixing,
                                           const Target& target) {
  // A device with fewer than this many runs narrower subgroups instead, unless it is NVIDIA's.
  constexpr int kFewestRegisters = 112;
  const int registers =
      std::max(target.family.registers, target.family.name.starts_with("nvidia") ? 0 : kFewestRegisters);
  const Contraction& axes = formula.mixing;
  const int64_t depth = count_hint(formula.depth), loops = target.limits.loop_iterations;
  if (target.family.cpu || formula.key.type() != DType::Float32 || axes.right.type() != DType::Float32 ||
      (loops > 0 && !holds((points(axes.depth) + 128) * (depth / 16 + 4) < loops)))
    return {};
  std::vector<Expr> tensors;
  for (const Expr& part :
       {formula.query, formula.key, formula.score, formula.open, axes.right, mixing.stores[0].value})
    std::ranges::copy(find_all(part, Op::Load), std::back_inserter(tensors));
  // Half of the bindings are left for tensors that are split into banks.
  if (std::ssize(tensors) + 2 * (std::ssize(mixing.stores) - 1) > target.limits.bindings / 2) return {};

  std::optional<GpuAttention> best;
  double least = INFINITY;
  GpuAttention trial{formula, mixing};
  for (trial.across = 8; trial.across <= 16; trial.across *= 2) {
    trial.features = 4 * gingham::ceil_div(count_hint(axes.columns), 4 * trial.across);
    for (trial.down = 2; trial.down * trial.across <= largest_group(target); trial.down *= 2) {
      for (trial.keys = 4; trial.keys <= 8; trial.keys *= 2) {
        const GroupCost cost = cost_of(trial, target.family);
        const double cycles =
            grid_cycles(count_hint(axes.batch) * gingham::ceil_div(count_hint(axes.rows), 4 * trial.down),
                        cost, target.family);
        if (cycles >= least || cost.local_bytes > target.limits.local_memory_bytes ||
            cost.registers > registers)
          continue;
        least = cycles;
        best = trial;
      }
    }
  }
  return best;
}

BoundKernel lower_attention(GpuAttention attention, const Context& context) {
  const Axes order = with_columns_last(attention.mixing.axes, attention.formula.mixing);
  for (const Stage::Store& store : attention.mixing.stores) context.layouts.choose(store, order);
  return AttentionLowering(attention, context).run();
}

KernelReport describe(const GpuAttention& attention) {
  const Contraction& mixing = attention.formula.mixing;
  const int64_t batch = count_hint(mixing.batch), queries = count_hint(mixing.rows),
                keys = count_hint(mixing.depth),
                widths = count_hint(attention.formula.depth) + count_hint(mixing.columns);
  KernelReport report{"chain", attention.mixing.origins,
                      fmt::format("[threads {}, vector 4][threads {}, keys {}, features {}]", attention.down,
                                  attention.across, attention.keys, attention.features)};
  report.operations = 2 * batch * queries * keys * widths;
  report.bytes_moved = 4 * batch * (queries + keys) * widths;
  return report;
}

}  // namespace gingham::codegen
