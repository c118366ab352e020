#include "frontend/ops/scalar.h"

#include <numbers>

namespace gingham::frontend::ops {
namespace {

/// Square and multiply. Beyond 63 only the exponent's parity matters, since other bases than 0 and ±1
/// overflow.
Expr integer_power(const Expr& base, const Expr& exponent) {
  const Expr one = number(base, 1);
  const Expr count = min(abs(exponent), exponent % 2 + 62);
  Expr result = one, square = base;
  for (int bit = 1; bit < 64; bit *= 2) {
    result = result * select(eq(count / bit % 2, 1), square, one);
    square = square * square;
  }
  return select((exponent < 0) & ne(abs(base), 1), number(base, 0), result);
}

}  // namespace

Expr number(const Expr& like, double value) {
  return is_float(like.type()) ? Expr::real(like.type(), value)
                               : Expr::integer(like.type(), static_cast<int64_t>(value));
}

Expr relu(const Expr& x) { return max(x, number(x, 0)); }

Expr sign(const Expr& x) {
  return select(x > 0, number(x, 1), is_signed(x.type()) ? select(x < 0, number(x, -1), x) : x);
}

Expr truncated_div(const Expr& a, const Expr& b) {
  const Expr quotient = a / b;
  if (is_float(quotient.type())) return quotient;
  return select((quotient < 0) & ne(a % b, 0), quotient + 1, quotient);
}

Expr truncated_mod(const Expr& a, const Expr& b) {
  return is_float(a.type()) ? a % b : a - truncated_div(a, b) * b;
}

Expr floored_div(const Expr& a, const Expr& b) { return is_float(a.type()) ? floor(a / b) : a / b; }

Expr floored_mod(const Expr& a, const Expr& b) {
  if (!is_float(a.type())) return a % b;
  const Expr rest = truncated_mod(a, b);
  return select(ne(rest, 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
}

Expr power(const Expr& base, const Expr& exponent) {
  if (exponent.is(1)) return base;
  if (exponent.is(2)) return base * base;
  if (exponent.is(3)) return base * base * base;
  if (is_float(base.type())) return exponent.is(0.5) ? sqrt(base) : pow(base, cast(base.type(), exponent));
  const Expr whole = integer_power(base, cast(DType::Index, exponent));
  if (!is_float(exponent.type())) return whole;
  const Expr real = pow(cast(DType::Float32, base), cast(DType::Float32, exponent));
  return select(eq(floor(exponent), exponent), whole, cast(base.type(), real));
}

Expr sigmoid(const Expr& x) { return 1.0 / (1.0 + exp(-x)); }

Expr hard_sigmoid(const Expr& x, double slope, double offset) { return clamp(x * slope + offset, 0.0, 1.0); }

Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6); }

Expr swish(const Expr& x) { return x * sigmoid(x); }

Expr leaky_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }

Expr elu(const Expr& x, double alpha) { return select(x < 0, (exp(x) - 1.0) * alpha, x); }

Expr celu(const Expr& x, double alpha) { return select(x < 0, (exp(x / alpha) - 1.0) * alpha, x); }

Expr selu(const Expr& x, double alpha, double scale) { return elu(x, alpha) * scale; }

Expr softplus(const Expr& x) { return relu(x) + log1p(exp(-abs(x))); }

Expr softsign(const Expr& x) { return x / (1.0 + abs(x)); }

Expr mish(const Expr& x) { return x * tanh(softplus(x)); }

Expr gelu(const Expr& x) { return x * (erf(x / std::numbers::sqrt2) + 1.0) * 0.5; }

Expr gelu_tanh(const Expr& x) {
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (tanh((x + x * x * x * 0.044715) * slope) + 1.0);
}

Expr expm1(const Expr& x) { return tanh(x * 0.5) * (exp(x) + 1.0); }

Expr log1p(const Expr& x) {
  // The ratio undoes the rounding of 1 + x.
  const Expr rounded = x + 1.0;
  const Expr corrected = log(rounded) * select(x < 1, x / (rounded - 1.0), number(x, 1));
  return select(abs(x) < 1e-5, x - x * x * 0.5, corrected);
}

Expr tan(const Expr& x) { return sin(x) / cos(x); }

Expr asin(const Expr& x) { return atan(x / sqrt((1.0 - x) * (1.0 + x))); }

Expr acos(const Expr& x) { return atan(sqrt((1.0 - x) / (1.0 + x))) * 2.0; }

Expr atan2(const Expr& y, const Expr& x) {
  const Expr slope = select(eq(y, 0) & eq(x, 0), number(y, 0), atan(abs(y / x)));
  // The sign of a zero decides between π and -π, as for the phase of a spectrum's first bin.
  const auto is_negative = [](const Expr& e) { return (e < 0) | (1 / e < 0); };
  const Expr angle = select(is_negative(x), std::numbers::pi - slope, slope);
  return select(is_negative(y), -angle, angle);
}

Expr sinh(const Expr& x) { return tanh(x) * cosh(x); }

Expr cosh(const Expr& x) { return exp(x - std::numbers::ln2) + exp(-x - std::numbers::ln2); }

Expr asinh(const Expr& x) {
  const Expr a = abs(x);
  const Expr moderate = log1p(a + a * a / (1.0 + sqrt(1.0 + a * a)));
  return sign(x) * select(a > 1e8, log(a) + std::numbers::ln2, moderate);
}

Expr acosh(const Expr& x) { return log(x + sqrt(x - 1.0) * sqrt(x + 1.0)); }

Expr atanh(const Expr& x) { return (log1p(x) - log1p(-x)) * 0.5; }

Expr is_inf(const Expr& x) { return eq(abs(x), ir::highest(x.type())); }

}  // namespace gingham::frontend::ops
