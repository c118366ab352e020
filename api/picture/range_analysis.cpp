#include "api/picture/range_analysis.h"

#include <algorithm>
#include <cmath>

#include "support/containers.h"

namespace gingham {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

constexpr Interval kUnbounded{-INFINITY, INFINITY};

Interval hull(std::initializer_list<double> ends) {
  return std::ranges::any_of(ends, [](double end) { return std::isnan(end); })
             ? kUnbounded
             : Interval{std::min(ends), std::max(ends)};
}

Interval times(Interval a, Interval b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return hull(
      {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
}

double number_in(const Expr& literal) {
  return is_float(literal.type()) ? literal->value.real : static_cast<double>(literal->value.integer);
}

Scaling scaled(const Scaling& scaling, double factor) {
  return {scaling.base, scaling.gain * factor, scaling.offset * factor};
}

}  // namespace

Interval Scaling::of(Interval range) const {
  return hull({range.low * gain + offset, range.high * gain + offset});
}

RangeAnalysis::RangeAnalysis(const Value& picture, const ir::Values& outputs) : picture_(picture) {
  const auto note_entries = [&](const ir::Values& values) {
    for (const Value& value : values) {
      if (const Value base = scaling(value).base; base && base == picture) entries_.push_back(scaling(value));
    }
  };
  for (const auto& node : ir::topological_order(outputs)) {
    const Value value(node);
    if (value.as<ir::Constant>()) add_constant(value);
    if (value.as<ir::Compute>()) add_compute(value);
    if (!scalings_.contains(value)) note_entries(node->operands);
  }
  note_entries(outputs);
}

Scaling RangeAnalysis::scaling(const Value& value) const {
  return lookup(scalings_, value, Scaling{value, 1, 0});
}

Interval RangeAnalysis::bounds(const Value& value) const { return lookup(bounds_, value, kUnbounded); }

void RangeAnalysis::add_constant(const Value& value) {
  constexpr int64_t kMostChannels = 4;
  constexpr double kMostSpread = 0.5;
  const Tensor& tensor = value.as<ir::Constant>()->tensor;
  positional_[value] = tensor.dtype() == DType::Int32 && value.rank() == 1;
  if (tensor.size() == 0 || tensor.size() > kMostChannels) return;
  Interval range{tensor.real(0), tensor.real(0)};
  for (int64_t i = 1; i < tensor.size(); ++i) range = hull({range.low, range.high, tensor.real(i)});
  bounds_[value] = range;
  // The means and deviations of colours are alike, and learned weights are not.
  const double middle = (range.low + range.high) / 2;
  if (range.high - range.low <= kMostSpread * std::abs(middle)) scalings_[value] = {{}, 0, middle};
}

void RangeAnalysis::add_compute(const Value& value) {
  const ir::Compute& formula = *value.as<ir::Compute>();
  ir::Values sources = value.node().operands;
  const bool has_table =
      std::erase_if(sources, [&](const Value& operand) { return positional_[operand]; }) > 0;
  positional_[value] = sources.empty();
  const bool picks = formula.reducer == ir::Reducer::Max || formula.reducer == ir::Reducer::Min;
  const std::optional<Scaling> found = !formula.reducer || picks ? scaling_of(formula.body) : std::nullopt;
  if (!found && has_table && sources.size() == 1) {  // A resampling, whose weights add up to 1.
    scalings_[value] = scaling(sources[0]);
    bounds_[value] = bounds(sources[0]);
    return;
  }
  if (found) scalings_[value] = *found;
  if (!formula.reducer || picks) bounds_[value] = bounds_of(formula.body);
}

std::optional<Scaling> RangeAnalysis::scaling_of(const Expr& expr) {
  if (const auto found = expression_scalings_.find(expr); found != expression_scalings_.end())
    return found->second;
  return expression_scalings_[expr] = derive_scaling(expr);
}

Interval RangeAnalysis::bounds_of(const Expr& expr) {
  if (const auto found = expression_bounds_.find(expr); found != expression_bounds_.end())
    return found->second;
  return expression_bounds_[expr] = derive_bounds(expr);
}

std::optional<Scaling> RangeAnalysis::derive_scaling(const Expr& expr) {
  const Op op = expr.op();
  if (op == Op::Literal) return Scaling{{}, 0, number_in(expr)};
  if (op == Op::Load) return scaling(ir::loaded(expr));
  if (expr.type() == DType::Index || expr.type() == DType::Bool) return {};
  // A choice by position is a padding or a concatenation.
  if (op == Op::Select && expr.arg(0)->has_loads) return {};
  const std::optional<Scaling> first = scaling_of(expr.arg(op == Op::Select)),
                               last = scaling_of(expr.args().back());
  if (!first || !last) return {};
  const Scaling &a = *first, &b = *last;
  const bool alike = !a.base || !b.base || a.base == b.base;
  switch (op) {
    case Op::Cast:
    case Op::Floor:
    case Op::Trunc:
    case Op::RoundEven: return a;
    case Op::Neg: return scaled(a, -1);
    case Op::Sqrt: return a.base ? std::nullopt : std::optional(Scaling{{}, 0, std::sqrt(a.offset)});
    case Op::Mul:
      return a.base && b.base ? std::nullopt
                              : std::optional(a.base ? scaled(a, b.offset) : scaled(b, a.offset));
    case Op::Div: return b.base ? std::nullopt : std::optional(scaled(a, 1 / b.offset));
    case Op::Add:
    case Op::Sub: {
      const Scaling term = scaled(b, op == Op::Sub ? -1 : 1);
      if (alike) return Scaling{a.base ? a.base : b.base, a.gain + term.gain, a.offset + term.offset};
      // What a network adds to the picture is a correction on the picture's scale.
      return a.base == picture_ ? a : b.base == picture_ ? std::optional(term) : std::nullopt;
    }
    case Op::Min:
    case Op::Max:
      if (!a.base && !b.base) return (a.offset < b.offset) == (op == Op::Min) ? a : b;
      [[fallthrough]];
    case Op::Select:
      if (!alike || (!a.base && !b.base && a.offset != b.offset)) return {};
      return a.base ? a : b;
    default: return {};
  }
}

/// Whether it is a term over the sum of such terms, as in a softmax.
bool RangeAnalysis::is_normalized(const Expr& quotient) const {
  if (quotient.arg(0).op() != Op::Load || quotient.arg(1).op() != Op::Load) return false;
  const Value terms = ir::loaded(quotient.arg(0));
  const Scaling total = scaling(ir::loaded(quotient.arg(1)));
  const auto* sum = total.base && total.gain == 1 ? total.base.as<ir::Compute>() : nullptr;
  return sum && sum->reducer == ir::Reducer::Sum && sum->body.op() == Op::Load &&
         ir::loaded(sum->body) == terms && bounds(terms).low >= 0;
}

Interval RangeAnalysis::derive_bounds(const Expr& expr) {
  const Op op = expr.op();
  if (op == Op::Literal) return {number_in(expr), number_in(expr)};
  if (expr.type() == DType::Bool) return {0, 1};
  if (op == Op::Load) return bounds(ir::loaded(expr));
  if (expr.type() == DType::Index) return kUnbounded;
  const Interval a = bounds_of(expr.arg(op == Op::Select)), b = bounds_of(expr.args().back());
  switch (op) {
    case Op::Cast:
    case Op::Floor:
    case Op::Trunc:
    case Op::RoundEven: return a;
    case Op::Neg: return {-a.high, -a.low};
    case Op::Abs: return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high)};
    case Op::Add: return hull({a.low + b.low, a.high + b.high});
    case Op::Sub: return hull({a.low - b.high, a.high - b.low});
    case Op::Mul: return times(a, b);
    case Op::Div:
      if (is_normalized(expr)) return {0, 1};
      return b.low > 0 || b.high < 0 ? times(a, {1 / b.high, 1 / b.low}) : kUnbounded;
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return hull({a.low, a.high, b.low, b.high});
    case Op::Exp: return {std::exp(a.low), std::exp(a.high)};
    case Op::Tanh: return {std::tanh(a.low), std::tanh(a.high)};
    default: return kUnbounded;
  }
}

}  // namespace gingham
