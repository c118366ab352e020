#include "codegen/memory/precision.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "codegen/contraction.h"

namespace gingham::codegen {
namespace {

/// Biases and the scales of norms would save next to nothing. A small layer saves little more, yet adds as
/// much error as a large one, which counts where rounding is as coarse as bfloat16's.
int64_t most_wide_weights(DType floats) { return floats == DType::BFloat16 ? 1 << 14 : 1 << 10; }

/// A first layer with more than this is a real share of a model's memory.
constexpr int64_t kMostFirstWeights = 1 << 17;

/// Whether a reduction takes in a whole dimension of some tensor, as a norm does and a pooling does not.
bool collapses_dimension(const Compute& formula) {
  return std::ranges::any_of(find_all(formula.body, Op::Load), [&](const Expr& load) {
    return std::ranges::any_of(load.args(), [&](const Expr& index) {
      return !used_axes(index, formula.reduced).empty() && used_axes(index, formula.axes).empty();
    });
  });
}

bool needs_all_digits(const Expr& expr) {
  const Op op = expr.op();
  if (op == Op::Cast) return is_float(expr.arg(0).type()) && !is_float(expr.type());
  return op == Op::Floor || op == Op::Trunc || op == Op::RoundEven || op == Op::Sin || op == Op::Cos;
}

}  // namespace

void PrecisionPolicy::study(const Values& values) {
  if (storage_.floats == DType::Float32) return;
  const auto nodes = topological_order(values);
  for (const auto& node : nodes) {
    const Value value(node);
    if (const Compute* formula = value.as<Compute>()) {
      find_statistics(value, *formula);
      find_positions(formula->body);
    } else if (const Scatter* scatter = value.as<Scatter>()) {
      for (const Expr& index : scatter->index) find_positions(index);
      find_positions(scatter->update);
    }
  }
  for (const auto& node : nodes | std::views::reverse) {
    const Compute* formula = Value(node).as<Compute>();
    if (formula && positions_.contains(Value(node)) && !is_contraction(*formula))
      positions_.insert(node->operands.begin(), node->operands.end());
  }
  if (storage_.floats != DType::BFloat16) return;
  for (const auto& node : nodes) find_scores(*node);
  if (std::exchange(outermost_, false)) find_first_weights(values);
}

/// A softmax turns the absolute error of its scores into a relative one, and bfloat16 holds a score of 50 to
/// a quarter. They are known by being read beside their own maximum.
void PrecisionPolicy::find_scores(const Node& node) {
  for (const Value& peak : node.operands) {
    const Compute* formula = peak.as<Compute>();
    if (!formula || formula->reducer != Reducer::Max || !statistics_.contains(peak)) continue;
    for (const Value& scores : peak.node().operands) {
      if (scores.as<Compute>() && std::ranges::count(node.operands, scores) > 0) amplified_.insert(scores);
    }
  }
}

/// Raw signals are dominated by a level or a few frequencies, which the first filters must cancel.
void PrecisionPolicy::find_first_weights(const Values& values) {
  // What follows from an input, and whether it has passed a product on the way.
  std::unordered_map<const Node*, bool> filtered;
  for (const auto& node : topological_order(values)) {
    if (Value(node).as<Input>()) filtered[node.get()] = false;
    for (const Value& operand : node->operands) {
      if (filtered.contains(&operand.node())) filtered[node.get()] |= filtered.at(&operand.node());
    }
    const Compute* formula = Value(node).as<Compute>();
    if (!formula || !is_contraction(*formula) || !filtered.contains(node.get())) continue;
    if (std::exchange(filtered.at(node.get()), true)) continue;
    for (const Value& operand : node->operands) {
      if (!filtered.contains(&operand.node()) && count_hint(operand) <= kMostFirstWeights)
        amplified_.insert(operand);
    }
  }
}

void PrecisionPolicy::find_statistics(const Value& value, const Compute& formula) {
  int64_t read = 0;
  for (const Value& operand : value.node().operands)
    read += statistics_.contains(operand) ? count_hint(operand) : 0;
  // A mean, a deviation or a reciprocal is no larger than the sums that it comes from.
  if (formula.reducer ? !is_contraction(formula) && collapses_dimension(formula) : count_hint(value) <= read)
    statistics_.insert(value);
}

void PrecisionPolicy::find_positions(const Expr& expr) {
  visit(expr, [&](const Expr& part) {
    if (!part->has_loads) return false;
    if (!needs_all_digits(part)) return true;
    for (const Expr& load : find_all(part, Op::Load)) positions_.insert(loaded(load));
    return false;
  });
}

bool PrecisionPolicy::narrows_result(const Value& value) const {
  // What no formula computes is a partial result between two stages, or is updated in place.
  return storage_.floats != DType::Float32 && value.as<Compute>() && is_float(value.dtype()) &&
         bits(value.dtype()) <= 32 && !statistics_.contains(value) && !positions_.contains(value) &&
         !amplified_.contains(value) && !storage_.all_results_wide &&
         !storage_.wide_results.contains(value.node().origin);
}

bool PrecisionPolicy::narrows_constant(const Value& value) const {
  if (storage_.floats == DType::Float32 || value.dtype() != DType::Float32 ||
      count_hint(value) <= most_wide_weights(storage_.floats) ||
      storage_.wide_weights.contains(layer_of_weights(value)))
    return false;
  return std::ranges::none_of(topological_order({value}), [&](const auto& node) {
    return positions_.contains(Value(node)) || amplified_.contains(Value(node));
  });
}

std::string layer_of_weights(const Value& constant) {
  Value largest = constant;
  for (const auto& node : topological_order({constant})) {
    const Value source(node);
    if (source.as<Constant>() && (largest == constant || count_hint(source) > count_hint(largest)))
      largest = source;
  }
  return largest.node().origin;
}

double largest_finite(DType type) { return type == DType::Float16 ? 0x1.ffcp15 : 0x1.fep127; }

}  // namespace gingham::codegen
