#include "codegen/algorithms/pairing.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "codegen/contraction.h"
#include "codegen/schedule/axis_order.h"
#include "codegen/schedule/cores.h"
#include "ir/build.h"
#include "ir/fold.h"
#include "support/numbers.h"
#include "support/parallel.h"

namespace gingham::codegen {
namespace {

/// Columns that are read at a time.
constexpr int64_t kPanel = 64;
/// The mean size of a balanced weight. A scaled row's largest element is about ten times that.
constexpr float kBalanced = 0.125F;
constexpr int64_t kExponentBits = 0x7f800000;

/// The factors that a weight's row and its column are divided by, and the sums of b0 b1 after that, by slab
/// and column.
struct Balance {
  std::vector<float> rows, columns, pairs;
};

float nearest_power_of_two(float x) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x400000) & uint32_t{kExponentBits});
}

/// Within 6% of the square root.
float rough_root(float x) { return std::bit_cast<float>((std::bit_cast<uint32_t>(x) >> 1) + 0x1fc00000); }

/// The weights of kPanel columns, by depth and then column.
Tensor read_panel(const Contraction& contraction, int64_t first, int64_t stride) {
  const Axis column(kPanel);
  const Expr weight = substitute(contraction.right, contraction.columns,
                                 point_at(column * stride + first, contraction.columns));
  Tensor panel = Tensor::uninitialized(DType::Float32, {typical_size(contraction.depth), kPanel});
  fold_into(compute(contraction.depth + Axes{column}, weight), DType::Float32, 0, panel.mutable_bytes());
  return panel;
}

/// From a sample of the columns. A factor that is far off makes some column uneven, which is then noticed.
std::vector<float> row_factors(const Contraction& contraction, int64_t slab) {
  const Tensor sample = read_panel(contraction, 0, typical_size(contraction.columns) / kPanel);
  std::vector<float> factors;
  for (auto rest = sample.values<float>(); !rest.empty(); rest = rest.subspan(kPanel)) {
    float root = 0;
    for (const float weight : rest.first(kPanel)) root += rough_root(std::abs(weight)) / kPanel;
    // Signs with no period keep the sums of pairs small where all elements are positive.
    const size_t step = factors.size() % slab;
    const bool flip = step % kPairStep == 0 && std::popcount(step / kPairStep) % 2 == 1;
    factors.push_back(nearest_power_of_two(std::max(root * root, 0x1p-100F)) * (flip ? -1.F : 1.F));
  }
  return factors;
}

/// Gives nothing unless each column weighs most of the depth alike. A plain sum over a sparse column, such as
/// one of a filter bank, is accurate however large the inputs that it passes over; pairs are not.
std::optional<Balance> find_balance(const Contraction& contraction, int64_t slab) {
  // The squared mean root as a share of the mean size: 0.85 for normal weights, and the density of sparse
  // ones.
  constexpr float kLeastEvenness = 0.25F;
  const int64_t depth = typical_size(contraction.depth), columns = typical_size(contraction.columns);
  Balance balance{row_factors(contraction, slab), std::vector<float>(columns),
                  std::vector<float>(depth / slab * columns)};
  std::atomic<bool> even = true;
  parallel_for(gingham::ceil_div(columns, kPanel), [&](size_t number) {
    if (!even) return;
    const int64_t next = static_cast<int64_t>(number) * kPanel, first = std::min(next, columns - kPanel);
    const Tensor panel = read_panel(contraction, first, 1);
    std::array<float, kPanel> sizes{}, roots{}, previous{};
    std::vector<std::array<double, kPanel>> pairs(depth / slab);
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = panel.values<float>().data() + k * kPanel;
      const float factor = 1 / balance.rows[k],
                  ends_pair = k % slab % kPairStep == 1 && k % slab + 1 < slab ? 1 : 0;
      for (int64_t i = 0; i < kPanel; ++i) {
        const float weight = row[i] * factor;
        sizes[i] += std::abs(weight);
        roots[i] += rough_root(std::abs(weight));
        pairs[k / slab][i] += double{weight * ends_pair} * previous[i];
        previous[i] = weight;
      }
    }
    for (int64_t i = next - first; i < kPanel; ++i) {
      const float size = sizes[i] / static_cast<float>(depth), root = roots[i] / static_cast<float>(depth);
      const float factor = nearest_power_of_two(size / kBalanced);
      if (size != 0 && !(root * root >= kLeastEvenness * size && std::isnormal(1 / factor))) even = false;
      balance.columns[first + i] = factor;
      for (size_t part = 0; part < pairs.size() && size != 0; ++part)
        balance.pairs[part * columns + first + i] = static_cast<float>(pairs[part][i] / factor / factor);
    }
  });
  return even ? std::optional(balance) : std::nullopt;
}

bool pairs_pay(int64_t depth, int64_t columns, const Family& family) {
  // Deeper rows leave the cache room for too few of them.
  constexpr int64_t kFewestRows = 16;
  constexpr double kLeastGain = 1.08;
  const double vectors = static_cast<double>(depth) / family.vector_width,
               plain = vectors * static_cast<double>(columns) / 2;
  const double paired = kPairedShare * plain + kCyclesToScaleRow + kCyclesToScaleVector * vectors +
                        static_cast<double>(columns) / family.vector_width;
  return columns >= kPanel && 2 * 4 * depth * kFewestRows <= family.l2_bytes && paired * kLeastGain <= plain;
}

Expr from_table(const std::vector<float>& values, const Axes& axes) {
  return constant(Tensor(typical(extents(axes)), values)).at(position(axes));
}

std::vector<float> reciprocals(std::vector<float> values) {
  for (float& value : values) value = value == 0 ? 0 : 1 / value;
  return values;
}

}  // namespace

void balance_weights(Stage& stage, const Context& context) {
  if (!context.target.family.spare_adders || !is_native_cpu(context.target) ||
      !context.layouts.buffers().storage().may_transform_weights())
    return;
  auto contraction = as_contraction(stage, context.constants);
  if (!contraction || !contraction->batch.empty() || !has_float32_weights(*contraction, context.constants) ||
      context.constants.contains(contraction->left))
    return;
  auto& [batch, rows, columns, depth, left, right, balanced] = *contraction;
  arrange_depth(*contraction, context);
  const Axes slabs(depth.begin(), depth.begin() + slab_axes(depth, context.target.family));
  const int64_t slab = typical_size(depth) / typical_size(slabs);
  if (!pairs_pay(slab, typical_size(columns), context.target.family)) return;
  const std::optional<Balance> balance = find_balance(*contraction, slab);
  if (!balance) return;

  Stage::Reduction& sum = stage.reductions[0];
  const Expr result = sum.result()[0], unscaled = result * from_table(balance->columns, columns);
  stage.rewrite(replacement(result, unscaled));
  sum.axes = depth;
  sum.term = {(left * from_table(balance->rows, depth)) *
              (right * from_table(reciprocals(balance->rows), depth) *
               from_table(reciprocals(balance->columns), columns))};
  sum.column_pairs = from_table(balance->pairs, slabs + columns);
}

Stage ScaledRows::stage(const Value& source, const Expr& place, const Context& context) const {
  const int64_t depth = typical(source.dim(1));
  const Axis row(source.dim(0)), any(depth), first(depth - depth % kPairStep - 1), each(depth);
  const Stage::Reduction exponent =
      make_reduction(Reducer::Max, {any}, {bitcast(DType::Int32, source(row, any)) & kExponentBits});
  // 2^126 is the largest power of two whose reciprocal is normal. A row of zeros gets the scale 0.
  const Expr power = min(exponent.result()[0], 253 << 23),
             factor = bitcast(DType::Float32, (254 << 23) - power);
  const Expr starts_pair =
      context.constants.add({first}, select(eq(first % kPairStep, 0), Expr(1.0), Expr(0.0)))(first);
  const Stage::Reduction sum =
      make_reduction(Reducer::Sum, {first},
                     {(source(row, first) * factor * starts_pair) * (source(row, first + 1) * factor)});
  Dims index = unflatten_index(each, {scaled.shape().begin() + 2, scaled.shape().end()});
  index.insert(index.begin(), {place, row});
  return {.axes = {row},
          .reductions = {exponent, sum},
          .stores = {{scale, {place, row}, bitcast(DType::Float32, power)},
                     {pairs, {place, row}, sum.result()[0]},
                     {scaled, index, source(row, each) * factor, {each}}}};
}

}  // namespace gingham::codegen
