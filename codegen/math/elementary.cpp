#include "codegen/math/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "codegen/math/polynomial.h"
#include "codegen/math/range_reduction.h"
#include "support/fail.h"

namespace gingham::codegen {

using namespace ir;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0.693359375, kLn2Low = -2.1219444005469058277e-4;

Expr bits_of(const Expr& x) { return bitcast(DType::Int32, x); }
Expr from_bits(const Expr& x) { return bitcast(DType::Float32, x); }

bool is_wide(const Expr& x) { return x.type() == DType::Float64; }

/// A literal of the type of `x`.
Expr like(const Expr& x, double value) { return Expr::real(x.type(), value); }

/// (e^x - 1) / x in Float64, for x within ±0.35.
Expr exponential_slope(const Expr& x) {
  return series(x, 13, 1, [](double i) { return 1 / (i + 1); });
}

Expr wide_exponential(const Expr& x) {
  const Expr limited = clamp(x, -746.0, 710.0), n = round_even(limited * std::numbers::log2e);
  const Expr rest = limited - n * kLn2High - n * kLn2Low;
  Expr result = fma(rest, exponential_slope(rest), 1.0), left = abs(n);
  for (const int step : {512, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1}) {
    const Expr factor = select(n < 0, like(x, std::ldexp(1, -step)), like(x, std::ldexp(1, step)));
    result = select(left >= step, result * factor, result);
    left = select(left >= step, left - step, left);
  }
  return result;
}

Expr exponential(const Expr& x) {
  if (is_wide(x)) return wide_exponential(x);
  // Adding 1.5 · 2^23 rounds x / ln 2 to a whole n and leaves the biased exponent of 2^(n-1) in the low bits.
  // That power is zero at the lower end of the range, and twice it overflows at the upper end.
  constexpr double kShift = 0x1.8p23 + 126;
  const Expr limited = clamp(x, -87.5, 89.0), shifted = fma(limited, std::numbers::log2e, kShift),
             n = shifted - kShift;
  // Not two fma(): GLSL's `precise` does not reach it, and drivers then merge the two parts of ln 2.
  const Expr rest = fma(n, -kLn2Low, limited - n * kLn2High);
  const Expr twice = polynomial(rest, {2, 2, 1, 2. / 6, 2. / 24, 2. / 120, 2. / 720});
  return twice * from_bits(bitcast(DType::UInt32, shifted) << 23);
}

/// m and e of a positive x = m · 2^e, with m in [√½, √2).
std::pair<Expr, Expr> decompose(const Expr& x) {
  if (is_wide(x)) {
    Expr m = x, e = like(x, 0);
    for (const int step : {512, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1}) {
      const double power = std::ldexp(1, step);
      const Expr large = m >= power / std::numbers::sqrt2, small = m < std::numbers::sqrt2 / power;
      e = select(large, e + step, select(small, e - step, e));
      m = select(large, m * (1 / power), select(small, m * power, m));
    }
    return {m, e};
  }
  constexpr int kRootHalf = 0x3f3504f3;
  const Expr tiny = x < 0x1p-126, pattern = bits_of(select(tiny, x * 0x1p24, x)) & 0x7fffffff;
  const Expr exponent = (pattern - kRootHalf) >> 23;
  return {from_bits(pattern - (exponent << 23)), cast(DType::Float32, exponent) - select(tiny, 24.0, 0.0)};
}

Expr logarithm(const Expr& x) {
  // ln m = 2 atanh((m - 1) / (m + 1)).
  const auto [m, e] = decompose(x);
  const Expr s = (m - 1) / (m + 1);
  const Expr near =
      s * series(s * s, is_wide(x) ? 11 : 5, 2, [](double i) { return (2 * i - 1) / (2 * i + 1); });
  const Expr finite = fma(e, kLn2High, fma(e, kLn2Low, near));
  return select((x > 0) & (x < kInfinity), finite, select(eq(x, 0), -kInfinity, select(x < 0, kNaN, x)));
}

Expr arctangent(const Expr& x) {
  // Brings |x| within tan(π/8) of zero, by atan a = π/2 + atan(-1/a) = π/4 + atan((a-1)/(a+1)).
  const Expr a = abs(x), far = a > std::numbers::sqrt2 + 1, middle = a > std::numbers::sqrt2 - 1;
  const Expr t = select(far, -1.0, select(middle, a - 1, a)) / select(far, a, select(middle, a + 1, 1.0));
  const Expr base = select(far, std::numbers::pi / 2, select(middle, std::numbers::pi / 4, like(x, 0)));
  const Expr angle =
      fma(t, series(t * t, is_wide(x) ? 20 : 8, 1, [](double i) { return (1 - 2 * i) / (2 * i + 1); }), base);
  return select(x < 0, -angle, angle);
}

/// An odd function that is ±1 beyond `limit`, and x P(x²) / Q(x²) within. The coefficients are minimax fits
/// of the relative error, which is below 4e-7 in float32.
Expr saturating(const Expr& x, double limit, const std::vector<double>& p, const std::vector<double>& q) {
  const Expr square = x * x;
  return clamp(select(square > limit * limit, x, x * polynomial(square, p) / polynomial(square, q)), -1.0,
               1.0);
}

Expr hyperbolic_tangent(const Expr& x) {
  if (!is_wide(x)) {
    return saturating(x, 9, {1, 0.133810152, 0.00349557577, 2.06088791e-05, 1.33543792e-08},
                      {1, 0.467143308, 0.0258769351, 0.000328561462, 7.77644297e-07});
  }
  const Expr twice = clamp(x * 2, -40.0, 40.0);
  const Expr excess = select(abs(twice) < 0.35, twice * exponential_slope(twice), exponential(twice) - 1);
  return excess / (excess + 2);
}

Expr error_function(const Expr& x) {
  if (!is_wide(x)) {
    return saturating(x, 3.92,
                      {1.12837915, 0.190408871, 0.0527490081, 0.00376571176, 0.000284883366, 2.05004843e-06},
                      {1, 0.502078209, 0.114110076, 0.0149694067, 0.00116255579, 3.80913482e-05});
  }
  // All terms of this series are positive, so none cancel.
  const Expr sum = series(x * x, 100, 2 * std::numbers::inv_sqrtpi, [](double i) { return 2 / (2 * i + 1); });
  return clamp(select(abs(x) > 6, x, x * sum * exponential(-x * x)), -1.0, 1.0);
}

/// |x|^|y|. The whole part of the exponent is taken by squaring, and halves and quarters by roots, so that a
/// result which the type can hold is exact.
Expr positive_power(const Expr& x, const Expr& y) {
  const int limit = is_wide(x) ? 1024 : 128;
  const Expr whole = select(y < limit, floor(y), 0.0), part = y - whole, root = sqrt(x),
             count = cast(DType::Int32, whole);
  Expr result =
      select(eq(part, 0), 1.0,
             select(eq(part, 0.5), root,
                    select(eq(part, 0.25), sqrt(root),
                           select(eq(part, 0.75), root * sqrt(root), exponential(part * logarithm(x))))));
  Expr square = x;
  for (int bit = 1; bit < limit; bit *= 2) {
    result = select(eq(count & bit, 0), result, result * square);
    square = square * square;
  }
  return result;
}

Expr power(const Expr& x, const Expr& y) {
  const Expr whole = eq(floor(y), y), odd = whole & ne(floor(y * 0.5) * 2, y);
  const Expr grown = positive_power(abs(x), abs(y));
  const Expr magnitude = select(eq(abs(x), 1), 1.0, select(y < 0, 1 / grown, grown));
  return select(x < 0, select(odd, -magnitude, select(whole | eq(x, -kInfinity), magnitude, kNaN)),
                magnitude);
}

}  // namespace

Expr expand_elementary(Op op, const Expr& x, const Expr& y) {
  switch (op) {
    case Op::Exp: return exponential(x);
    case Op::Log: return logarithm(x);
    case Op::Sin: return sine(x, 0);
    case Op::Cos: return sine(x, 1);
    case Op::Atan: return arctangent(x);
    case Op::Tanh: return hyperbolic_tangent(x);
    case Op::Erf: return error_function(x);
    case Op::Pow: return power(x, y);
    case Op::Mod: return float_remainder(x, y);
    default: bug("not an elementary function");
  }
}

}  // namespace gingham::codegen
