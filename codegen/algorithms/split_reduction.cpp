#include "codegen/algorithms/split_reduction.h"

#include <algorithm>

#include "codegen/gpu/schedule.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

// All these constants are estimates.

/// The most terms of one accumulator: in a float32 sum that is not of products, and in any other reduction.
constexpr int64_t kLongestPlainSum = 1 << 12, kLongestReduction = 1 << 15;
/// The fewest terms of a part that is split off only to keep the device busy.
constexpr int64_t kShortestPart = 1 << 12;
/// Parts that keep a CPU's core, or a GPU's compute unit, busy.
constexpr int64_t kPartsPerCore = 2, kPartsPerUnit = 4;
/// Loop iterations that a driver may count for each term, since staging and nested loops multiply them.
constexpr int64_t kIterationsPerTerm = 8;

/// The most terms that one accumulator should take. The error of a long float32 sum grows with its length,
/// and fastest where the terms are alike, as those of a mean often are and those of a product seldom.
int64_t longest_accurate_sweep(const Stage& stage) {
  const Stage::Reduction& reduction = stage.reductions[0];
  return loses_digits(reduction.reducer, reduction.term[0].type()) &&
                 !is_contraction(reduction.reducer, reduction.term[0], stage.axes)
             ? kLongestPlainSum
             : kLongestReduction;
}

/// The most terms that one thread should take of the stage's only reduction.
int64_t longest_useful_sweep(const Stage& stage, const Context& context) {
  const int64_t longest = longest_accurate_sweep(stage);
  const Target& target = context.target;
  const int64_t terms = count_hint(stage.reductions[0].axes),
                outputs = std::max<int64_t>(count_hint(stage.axes), 1);
  const int64_t units = target.family.compute_units;
  const auto contraction = as_contraction(stage, context.constants);
  if (target.family.cpu)
    return contraction || outputs >= units
               ? longest
               : std::clamp(terms / (kPartsPerCore * units), kShortestPart, longest);
  if (contraction && fills_gpu_tiles(*contraction)) return longest;
  return std::clamp(terms / std::max<int64_t>(kPartsPerUnit * units / outputs, 1), kShortestPart, longest);
}

/// Cuts a long reduction into parts that run side by side; `stage` becomes the one that merges them.
std::optional<Stage> split_reduction(Stage& stage, const Context& context) {
  if (stage.reductions.size() != 1 || stage.stores_rows()) return {};
  Stage::Reduction& whole = stage.reductions[0];
  int64_t most = longest_useful_sweep(stage, context);
  const std::optional<int64_t> for_gpu = flatten_depth_for_gpu(stage, context);
  bool split = for_gpu || count_hint(whole.axes) >= 2 * most;
  if (!split && loses_digits(whole.reducer, whole.term[0].type()))
    split = !holds(points(whole.axes) < 2 * longest_accurate_sweep(stage));

  if (const int64_t allowed = context.target.limits.loop_iterations / kIterationsPerTerm; allowed > 0) {
    most = std::min(most, allowed);
    split |= !holds(points(whole.axes) <= allowed);
  }
  if (!split) return {};

  Stage::Reduction partial = make_reduction(whole.reducer, whole.axes, whole.term);
  Axis& longest =
      *std::ranges::max_element(partial.axes, {}, [](const Axis& axis) { return size_hint(axis.extent()); });
  const int64_t size = size_hint(longest.extent());
  int64_t length = std::clamp<int64_t>(most * size / count_hint(whole.axes), 1, ceil_div(size, 2));
  if (for_gpu) {
    length = std::min(*for_gpu, most);
  } else if (longest.extent().as_integer()) {
    for (int64_t even = length; even > length / 2; --even) {
      if (size % even == 0) {
        length = even;
        break;
      }
    }
  }
  const Axis original = longest, part(ceil_div(original.extent(), length)), within(length);
  longest = within;
  const Expr place = part * length + within;
  partial.term = substitution({original}, {place})(partial.term);
  partial.term = masked_term(partial, place < original.extent());

  Stage first{.axes = Axes{part} + stage.axes, .reductions = {partial}, .keeps_order = for_gpu.has_value()};
  const Axis merged(part.extent());
  whole.axes = {merged};
  for (size_t i = 0; i < whole.term.size(); ++i) {
    const Value partials = temporary(whole.term[i].type(), extents(first.axes));
    first.stores.push_back({partials, position(first.axes), partial.result()[i]});
    whole.term[i] = partials.at(position(Axes{merged} + stage.axes));
  }
  return first;
}

}  // namespace

void append_split(Stage stage, const Context& context, std::vector<Stage>& stages) {
  if (auto first = split_reduction(stage, context)) {
    append_split(std::move(*first), context, stages);
    append_split(std::move(stage), context, stages);
  } else {
    stages.push_back(std::move(stage));
  }
}

}  // namespace gingham::codegen
