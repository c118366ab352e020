#include "ir/reducer.h"

#include <array>

namespace gingham::ir {
namespace {

bool finds_position(Reducer reducer) { return reducer == Reducer::ArgMax || reducer == Reducer::ArgMin; }

/// Whether the state (value, position) `b` beats `a`. NaN beats every number.
Expr beats(Reducer reducer, const State& b, const State& a) {
  Expr better = reducer == Reducer::ArgMax ? b[0] > a[0] : b[0] < a[0];
  Expr tied = eq(a[0], b[0]);
  if (is_float(a[0].type())) {
    better = better | (is_nan(b[0]) & ~is_nan(a[0]));
    tied = tied | (is_nan(a[0]) & is_nan(b[0]));
  }
  return better | (tied & (b[1] < a[1]));
}

}  // namespace

std::string_view name(Reducer reducer) {
  constexpr std::array kNames{"sum", "product", "max", "min", "argmax", "argmin"};
  return kNames.at(static_cast<size_t>(reducer));
}

State identity(Reducer reducer, DType term) {
  if (reducer == Reducer::Sum) return {Expr::integer(term, 0)};
  if (reducer == Reducer::Product) return {Expr::integer(term, 1)};
  const Expr worst = reducer == Reducer::Max || reducer == Reducer::ArgMax ? lowest(term) : highest(term);
  return finds_position(reducer) ? State{worst, highest(DType::Int32)} : State{worst};
}

State lift(Reducer reducer, const Expr& term, const Expr& position) {
  return finds_position(reducer) ? State{term, cast(DType::Int32, position)} : State{term};
}

State merge(Reducer reducer, const State& a, const State& b) {
  switch (reducer) {
    case Reducer::Sum: return {a[0] + b[0]};
    case Reducer::Product: return {a[0] * b[0]};
    case Reducer::Max: return {max(a[0], b[0])};
    case Reducer::Min: return {min(a[0], b[0])};
    default: {
      const Expr second = beats(reducer, b, a);
      return {select(second, b[0], a[0]), select(second, b[1], a[1])};
    }
  }
}

}  // namespace gingham::ir
