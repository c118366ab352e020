#pragma once

#include "frontend/ops/scalar.h"
#include "ir/build.h"

// Throughout ops/: a negative axis counts from the end, an optional tensor may be `Value{}`, and operands
// that do not fit throw an Error that says how. The importer adds the layer's name.

namespace gingham::frontend::ops {

using ir::Axes;
using ir::Axis;
using ir::Dims;
using ir::Value;
using ir::Values;

/// `axis` within [0, rank).
int normalize_axis(int64_t axis, int rank);
/// Each within [0, rank), and none twice. The order is kept.
std::vector<int> normalize_axes(const std::vector<int>& axes, int rank);
/// first, first + 1, ..., end - 1.
std::vector<int> axis_range(int first, int end);

/// Entries [first, end) of `dims`.
Dims part(const Dims& dims, int first, int end);

/// Throws "<what> must have N axes, but has the shape ..." unless so.
void require_rank(const Value& x, int rank, std::string_view what);
void require_shape(const Value& x, const Dims& shape, std::string_view what);
void require_float(const Value& x, std::string_view what);
void require_same_type(const Value& a, const Value& b);
bool same_shape(const Dims& a, const Dims& b);
/// A shape for messages, with each symbol's present value.
std::string describe(const Dims& shape);

/// `value`, converted to `dtype`, at every position.
Value full(DType dtype, const Dims& shape, const Expr& value);
inline Value zeros(DType dtype, const Dims& shape) { return full(dtype, shape, 0); }
Value cast(const Value& x, DType dtype);
/// A 16-bit float tensor as Float32, for sums and statistics; any other, and an absent one, as it is.
Value widen(const Value& x);

/// The common shape by NumPy's rule.
Dims broadcast_shapes(const Dims& a, const Dims& b);
/// The element of `x` at a position in a shape that `x` broadcasts to.
Expr broadcast_at(const Value& x, const Dims& position);
/// `x` must broadcast to exactly `shape`.
Value broadcast_to(const Value& x, const Dims& shape);

/// Applies a function to each element. Several operands broadcast as in NumPy; zip() wants one type.
Value map(const Value& x, const Activation& function);
Value zip(const Value& a, const Value& b, const std::function<Expr(const Expr&, const Expr&)>& function);
Value elementwise(const Values& operands, const std::function<Expr(const std::vector<Expr>&)>& function);

Value add(const Value& a, const Value& b);
Value subtract(const Value& a, const Value& b);
Value multiply(const Value& a, const Value& b);
Value divide(const Value& a, const Value& b);
Value where(const Value& condition, const Value& yes, const Value& no);

/// Views `x`, whose axes stand for `axes` (ascending) of a tensor of that rank, so that it broadcasts against
/// it.
Value along(const Value& x, const std::vector<int>& axes, int rank);
/// Adds a vector along `axis`. Without a bias, gives `x`.
Value add_bias(const Value& x, const Value& bias, int axis = -1);

}  // namespace gingham::frontend::ops
