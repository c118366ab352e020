#include "ir/index/index_map.h"

#include <algorithm>
#include <cmath>

#include "ir/index/algebra.h"
#include "ir/index/symbols.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"

namespace gingham::ir {
namespace {

/// A term of the form stride · ((axis / unit) % count).
struct Digit {
  Expr axis, unit = 1, count, stride;
};

std::optional<Digit> as_digit(const Linear::Term& term) {
  Digit digit{.stride = term.coefficient};
  Expr part = term.atom;
  while (part.op() == Op::Mul) {
    const size_t size = part.arg(0)->variables == 0 ? 0 : 1;
    digit.stride = digit.stride * part.arg(size);
    part = Expr(part.arg(1 - size));
  }
  std::optional<Expr> count;
  if (part.op() == Op::Mod) {
    count = part.arg(1);
    part = Expr(part.arg(0));
  }
  if (part.op() == Op::Div) {
    digit.unit = part.arg(1);
    part = Expr(part.arg(0));
  }
  if (part.op() != Op::Variable || term.coefficient < 0 || digit.stride->variables != 0) return {};
  digit.axis = part;
  digit.count = count.value_or(ceil_div(part.arg(0), digit.unit));
  return digit;
}

}  // namespace

std::optional<Dims> invert(const Axes& axes, const Dims& index, const Dims& shape, const Dims& position) {
  if (points(axes) != product(shape)) return {};
  Dims solved(axes.size());
  for (size_t i = 0; i < index.size(); ++i) {
    for (const Linear::Term& term : Linear(index[i]).terms) {
      const std::optional<Digit> digit = as_digit(term);
      if (!digit) return {};
      const auto axis = std::ranges::find(axes, digit->axis);
      if (axis == axes.end()) return {};
      Expr& value = solved[axis - axes.begin()];
      value = value + position[i] / digit->stride % digit->count * digit->unit;
    }
  }
  const Expr reached = flatten_index(substitution(axes, solved)(index), shape);
  if (reached != flatten_index(position, shape) || !inside(solved, extents(axes)).is(1)) return {};
  return solved;
}

Axes other_axes(const Expr& expr, const Axes& axes) {
  Axes others;
  for (const Expr& variable : find_all(expr, Op::Variable)) {
    if (!contains(axes, variable)) others.emplace_back(variable->value.integer, variable.arg(0));
  }
  return others;
}

std::optional<int64_t> coefficient_of(const Expr& offset, const Expr& axis) {
  int64_t found = 0;
  for (const auto& [atom, coefficient] : Linear(offset).terms) {
    if (atom == axis) {
      found = coefficient;
    } else if (uses(atom, axis)) {
      return {};
    }
  }
  return found;
}

double stride_along(const Expr& offset, const Axis& axis) {
  if (const auto coefficient = coefficient_of(offset, axis))
    return std::abs(static_cast<double>(*coefficient));
  const int64_t last = std::max<int64_t>(size_hint(axis.extent()) - 1, 1);
  const auto at = [&](int64_t value) {
    return size_hint(Rewriter([&](const Expr& part, Rewriter& rewrite) -> std::optional<Expr> {
      if (part.op() == Op::Variable) return part == axis ? value : 0;
      // A gather is taken to go where its own index goes.
      if (part.op() == Op::Load)
        return cast(part.type(), rewrite(flatten_index(part.args(), loaded(part).shape())));
      return {};
    })(offset));
  };
  const int64_t origin = at(0), first_step = std::abs(at(1) - origin);
  return first_step != 0 ? static_cast<double>(first_step)
                         : std::abs(static_cast<double>(at(last) - origin)) / static_cast<double>(last);
}

}  // namespace gingham::ir
