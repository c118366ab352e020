#include "codegen/fusion/concatenation.h"

#include <algorithm>

#include "ir/build.h"

namespace gingham::codegen {
namespace {

/// Whether `expr` is select(axis < size, ...).
bool chooses_by(const Expr& expr, const Axis& axis) {
  if (expr.op() != Op::Select || expr.arg(0).op() != Op::Less || !expr->has_loads) return false;
  const Expr& limit = expr.arg(0).arg(1);
  return expr.arg(0).arg(0) == axis && limit->variables == 0 && !limit->has_loads;
}

void split(const Axes& axes, size_t place, const Expr& expr, const Expr& begin, const Expr& end,
           std::vector<Part>& parts) {
  if (chooses_by(expr, axes[place])) {
    const Expr& middle = expr.arg(0).arg(1);
    if (holds((begin < middle) & (middle < end))) {
      split(axes, place, expr.arg(1), begin, middle, parts);
      return split(axes, place, expr.arg(2), middle, end, parts);
    }
  }
  Axes own = axes;
  own[place] = Axis(end - begin);
  Dims origin(axes.size());
  origin[place] = begin;
  parts.push_back({compute(own, substitute(expr, {axes[place]}, {own[place] + begin})), origin});
}

}  // namespace

std::vector<Part> concatenated_parts(const Compute& formula) {
  const Expr& body = formula.body;
  const auto axis =
      std::ranges::find_if(formula.axes, [&](const Axis& candidate) { return chooses_by(body, candidate); });
  std::vector<Part> parts;
  if (axis != formula.axes.end() && body.arg(1)->has_loads && body.arg(2)->has_loads) {
    split(formula.axes, axis - formula.axes.begin(), body, 0, axis->extent(), parts);
  }
  return parts;
}

}  // namespace gingham::codegen
