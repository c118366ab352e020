#pragma once

#include "ir/expr.h"

// Activations and the maths that ir/op.h lacks, on one element. ops::map applies them to tensors.

namespace gingham::frontend::ops {

using ir::Expr;
using Activation = std::function<Expr(const Expr&)>;

/// A literal of the type of `like`.
Expr number(const Expr& like, double value);

// Any number type.
Expr relu(const Expr& x);
/// -1, 0 or 1; NaN stays.
Expr sign(const Expr& x);
/// Integer division rounds towards zero, as in C.
Expr truncated_div(const Expr& a, const Expr& b);
/// The remainder with the dividend's sign, as C's `%` and `fmod`.
Expr truncated_mod(const Expr& a, const Expr& b);
/// Python's `//` and `%`.
Expr floored_div(const Expr& a, const Expr& b);
Expr floored_mod(const Expr& a, const Expr& b);
/// Has the type of `base`; the exponent may be of another.
Expr power(const Expr& base, const Expr& exponent);

// Floats only.
Expr sigmoid(const Expr& x);
Expr hard_sigmoid(const Expr& x, double slope, double offset = 0.5);
Expr hard_swish(const Expr& x);
Expr swish(const Expr& x);
Expr leaky_relu(const Expr& x, const Expr& slope);
Expr elu(const Expr& x, double alpha = 1);
Expr celu(const Expr& x, double alpha = 1);
Expr selu(const Expr& x, double alpha = 1.6732632423543772, double scale = 1.0507009873554805);
Expr softplus(const Expr& x);
Expr softsign(const Expr& x);
Expr mish(const Expr& x);
Expr gelu(const Expr& x);
Expr gelu_tanh(const Expr& x);

// Floats only, with the meaning of their namesakes in <cmath>.
Expr expm1(const Expr& x);
Expr log1p(const Expr& x);
Expr tan(const Expr& x);
Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan2(const Expr& y, const Expr& x);
Expr sinh(const Expr& x);
Expr cosh(const Expr& x);
Expr asinh(const Expr& x);
Expr acosh(const Expr& x);
Expr atanh(const Expr& x);
Expr is_inf(const Expr& x);

}  // namespace gingham::frontend::ops
