#include "frontend/ops/elementwise.h"

#include <algorithm>
#include <numeric>

#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor with {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normalize_axes(const std::vector<int>& axes, int rank) {
  std::vector<int> result;
  for (int axis : axes) {
    const int place = normalize_axis(axis, rank);
    if (std::ranges::count(result, place) > 0) fail("axis {} is named twice", axis);
    result.push_back(place);
  }
  return result;
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims part(const Dims& dims, int first, int end) {
  invariant(first >= 0 && first <= end && end <= dims.size(), "a part lies outside its shape");
  return {dims.begin() + first, dims.begin() + end};
}

std::string describe(const Dims& shape) { return to_string(ir::to_dims(ir::size_hint(shape))); }

void require_rank(const Value& x, int rank, std::string_view what) {
  if (x.rank() != rank) fail("{} must have {} axes, but has the shape {}", what, rank, describe(x.shape()));
}

void require_shape(const Value& x, const Dims& shape, std::string_view what) {
  if (!same_shape(x.shape(), shape)) {
    fail("{} must have the shape {}, but has {}", what, describe(shape), describe(x.shape()));
  }
}

void require_float(const Value& x, std::string_view what) {
  if (!is_float(x.dtype())) fail("{} must hold floats, but holds {}", what, name(x.dtype()));
}

void require_same_type(const Value& a, const Value& b) {
  if (a.dtype() != b.dtype()) {
    fail("the operands must have one type, but are {} and {}", name(a.dtype()), name(b.dtype()));
  }
}

bool same_shape(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](const Expr& x, const Expr& y) { return ir::holds(eq(x, y)); });
}

Value full(DType dtype, const Dims& shape, const Expr& value) {
  for (const Expr& size : shape) {
    if (ir::holds(size < 0)) fail("the shape {} has a negative size", describe(shape));
  }
  return ir::compute(ir::axes_for(shape), ir::cast(dtype, value));
}

Value cast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return map(x, [&](const Expr& element) { return ir::cast(dtype, element); });
}

Value widen(const Value& x) {
  return x && is_float(x.dtype()) && bits(x.dtype()) == 16 ? cast(x, DType::Float32) : x;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Expr& size = shape[shape.size() - shorter.size() + i];
    const Expr& other = shorter[i];
    if (other.is(1)) continue;
    if (size.is(1)) {
      size = other;
    } else if (ir::holds(eq(size, other))) {
      if (other.as_integer()) size = other;
    } else if (!ir::holds(eq(other, 1))) {
      if (!ir::holds(eq(size, 1))) fail("the shapes {} and {} do not broadcast", describe(a), describe(b));
      size = other;
    }
  }
  return shape;
}

Expr broadcast_at(const Value& x, const Dims& position) {
  const int rank = static_cast<int>(position.size());
  Dims index = part(position, rank - x.rank(), rank);
  for (int i = 0; i < x.rank(); ++i) {
    const bool spans = index[i].op() == ir::Op::Variable && index[i].args() == Dims{x.dim(i)};
    if (!spans && ir::holds(eq(x.dim(i), 1))) index[i] = 0;
  }
  return x.at(index);
}

Value broadcast_to(const Value& x, const Dims& shape) {
  if (x.shape() == shape) return x;
  if (!same_shape(broadcast_shapes(shape, x.shape()), shape)) {
    fail("the shape {} does not broadcast to {}", describe(x.shape()), describe(shape));
  }
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, broadcast_at(x, ir::position(axes)));
}

Value map(const Value& x, const Activation& function) {
  const Axes axes = ir::axes_for(x.shape());
  return ir::compute(axes, function(x.at(ir::position(axes))));
}

Value zip(const Value& a, const Value& b, const std::function<Expr(const Expr&, const Expr&)>& function) {
  require_same_type(a, b);
  return elementwise({a, b}, [&](const std::vector<Expr>& x) { return function(x[0], x[1]); });
}

Value elementwise(const Values& operands, const std::function<Expr(const std::vector<Expr>&)>& function) {
  Dims shape;
  for (const Value& operand : operands) shape = broadcast_shapes(shape, operand.shape());
  const Axes axes = ir::axes_for(shape);
  std::vector<Expr> elements;
  for (const Value& operand : operands) elements.push_back(broadcast_at(operand, ir::position(axes)));
  return ir::compute(axes, function(elements));
}

Value add(const Value& a, const Value& b) { return zip(a, b, std::plus<>()); }
Value subtract(const Value& a, const Value& b) { return zip(a, b, std::minus<>()); }
Value multiply(const Value& a, const Value& b) { return zip(a, b, std::multiplies<>()); }
Value divide(const Value& a, const Value& b) { return zip(a, b, truncated_div); }

Value where(const Value& condition, const Value& yes, const Value& no) {
  require_same_type(yes, no);
  return elementwise({cast(condition, DType::Bool), yes, no},
                     [](const std::vector<Expr>& x) { return select(x[0], x[1], x[2]); });
}

Value along(const Value& x, const std::vector<int>& axes, int rank) {
  if (!x) return x;
  const std::vector<int> places = normalize_axes(axes, rank);
  require_rank(x, static_cast<int>(places.size()), "a parameter");
  if (places.empty()) return x;
  Dims shape(rank - places.front(), 1);
  for (int i = 0; i < x.rank(); ++i) shape.at(places[i] - places.front()) = x.dim(i);
  return reshape(x, shape);
}

Value add_bias(const Value& x, const Value& bias, int axis) {
  if (!bias) return x;
  require_shape(bias, {x.dim(axis)}, "the bias");
  return add(x, along(cast(bias, x.dtype()), {axis}, x.rank()));
}

}  // namespace gingham::frontend::ops
