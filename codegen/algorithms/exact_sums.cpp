#include "codegen/algorithms/exact_sums.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "codegen/algorithms/filters.h"
#include "codegen/contraction.h"

namespace gingham::codegen {
namespace {

/// A set of the ways in which noise in a value could be amplified.
using Hazards = unsigned;
/// It is compared or rounded, with no contraction in between; or with one.
constexpr Hazards kStep = 1, kDistantStep = 2;
/// It is a divisor or goes into a logarithm or a power; it goes into a square root.
constexpr Hazards kPole = 4, kRoot = 8;
/// It leaves the graph, with no sum in between.
constexpr Hazards kOutput = 16;

/// What is left of the hazards of `x + offset` or `max(x, offset)` for `x`.
Hazards behind_offset(Hazards hazards, double offset) {
  // With these, noise of 1e-7 moves a quotient or a root by about 1e-4 at most.
  constexpr double kClearOfPole = 1e-3, kClearOfRoot = 1e-7;
  return hazards & ~(offset >= kClearOfPole ? kPole : 0) & ~(offset >= kClearOfRoot ? kRoot : 0);
}

/// Whether the arms of a select meet where its condition changes, as those of a leaky ReLU do.
bool is_continuous(const Expr& choice) {
  const Expr& condition = choice.arg(0);
  if (condition.op() != Op::Less && condition.op() != Op::LessEqual) return false;
  const size_t side = condition.arg(0).op() == Op::Literal ? 1 : 0;
  const Expr &x = condition.arg(side), &edge = condition.arg(1 - side);
  Rewriter at_edge([&](const Expr& part, Rewriter& rewrite) -> std::optional<Expr> {
    if (part == x) return edge;
    if (part.op() == Op::Mul && (rewrite(part.arg(0)).is(0) || rewrite(part.arg(1)).is(0)))
      return Expr::integer(part.type(), 0);
    return {};
  });
  return at_edge(choice.arg(1)) == at_edge(choice.arg(2));
}

/// Passes hazards from the outputs back to the sums.
class HazardAnalysis {
 public:
  HazardAnalysis(const Values& outputs, const Constants& constants) : constants_(constants) {
    for (const Value& output : outputs) hazards_[output] = kOutput;
    const auto nodes = topological_order(outputs);
    for (const auto& node : nodes | std::views::reverse) {
      if (!constants.contains(Value(node))) follow(Value(node));
    }
  }

  /// The constant operands of the contractions that have a hazard.
  std::unordered_set<Value> weights;

 private:
  void follow(const Value& value) {
    const Values& operands = value.node().operands;
    const Compute* formula = value.as<Compute>();
    if (!formula) {
      for (const Value& operand : operands) hazards_[operand] |= kOutput;
      return;
    }
    Hazards hazards = hazards_[value];
    if (is_contraction(*formula)) {
      for (const Value& operand : operands) {
        if (hazards != 0 && constants_.contains(operand)) weights.insert(operand);
      }
      if (hazards & kStep) hazards = (hazards & ~kStep) | kDistantStep;
    }
    if (formula->reducer == Reducer::Sum) hazards &= ~kOutput;
    if (formula->reducer == Reducer::ArgMax || formula->reducer == Reducer::ArgMin) hazards = kOutput;
    of_node_ = hazards;
    seen_.clear();
    follow(formula->body, hazards);
  }

  /// A trained bias leaves no reason for a result to be zero or whole.
  bool is_bias(const Expr& x) const {
    constexpr int64_t kMostBiases = 1 << 16;
    return x.op() == Op::Load && constants_.contains(x) && count_hint(loaded(x)) <= kMostBiases &&
           all_elements(x, [](double element) { return element != std::floor(element); });
  }

  void follow(const Expr& expr, Hazards hazards) {
    if (!expr->has_loads || !seen_.emplace(mix(expr.hash(), Hash{hazards})).second) return;
    if (expr.op() == Op::Load && is_float(expr.type())) hazards_[loaded(expr)] |= hazards;
    for (size_t i = 0; i < expr.args().size(); ++i) {
      if (i == 0 && expr.op() == Op::Select && is_continuous(expr)) continue;
      follow(expr.arg(i), is_float(expr.arg(i).type()) ? of_operand(expr, i, hazards) : 0);
    }
  }

  Hazards of_operand(const Expr& expr, size_t operand, Hazards hazards) const {
    const Expr& other = operand == 0 ? expr.args().back() : expr.arg(0);
    switch (expr.op()) {
      // Such values fail a range check when the plan runs.
      case Op::IsNan: return 0;
      case Op::Floor:
      case Op::Trunc:
      case Op::RoundEven:
      case Op::Mod: return kStep;
      case Op::Div: return hazards | (operand == 1 ? kPole : 0);
      case Op::Log:
      case Op::Pow: return hazards | kPole;
      case Op::Sqrt: return (hazards & ~kPole) | kRoot;
      // Within one formula, the cases of a function such as softplus meet. An exponential is never zero.
      case Op::Exp: return of_node_ & ~(kPole | kRoot);
      case Op::Add:
        if ((hazards & ~kStep) != 0 && is_bias(other)) return hazards & kStep;
        [[fallthrough]];
      case Op::Max: return other.op() == Op::Literal ? behind_offset(hazards, other->value.real) : hazards;
      default: return is_float(expr.type()) ? hazards : kStep;
    }
  }

  const Constants& constants_;
  std::unordered_map<Value, Hazards> hazards_;
  /// Of the formula at hand.
  Hazards of_node_ = 0;
  std::unordered_set<Hash> seen_;
};

}  // namespace

void mark_exact_sums(const Values& outputs, const Constants& constants, Fused& fused) {
  const HazardAnalysis analysis(outputs, constants);
  for (auto& step : fused.steps) {
    Stage* stage = std::get_if<Stage>(&step);
    if (!stage || stage->reductions.empty()) continue;
    stage->exact =
        std::ranges::any_of(find_all(stage->reductions[0].term[0], Op::Load),
                            [&](const Expr& load) { return analysis.weights.contains(loaded(load)); });
  }
}

}  // namespace gingham::codegen
