#include "codegen/lower/elementary.h"

#include <limits>
#include <numbers>

#include "support/fail.h"

namespace gingham::codegen {

using namespace ir;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0.693359375, kLn2Low = std::numbers::ln2 - kLn2High;

Expr bits_of(const Expr& x) { return bitcast(DType::Int32, x); }
Expr from_bits(const Expr& x) { return bitcast(DType::Float32, x); }

/// Coefficients from the constant term up.
Expr polynomial(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum = coefficients.back();
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

Expr exponential(const Expr& x) {
  // Adding 1.5 · 2^23 rounds x / ln 2 to a whole n and leaves the biased exponent of 2^(n-1) in the low bits.
  // That power is zero at the lower end of the range, and twice it overflows at the upper end.
  constexpr double kShift = 0x1.8p23 + 126;
  const Expr limited = clamp(x, -87.5, 89.0), shifted = fma(limited, std::numbers::log2e, kShift),
             n = shifted - kShift;
  // Not fma(): GLSL's `precise` does not reach it, and drivers then merge the two parts of ln 2.
  const Expr rest = limited - n * kLn2High - n * kLn2Low;
  const Expr twice = polynomial(rest, {2, 2, 1, 2. / 6, 2. / 24, 2. / 120, 2. / 720});
  return twice * from_bits(bitcast(DType::UInt32, shifted) << 23);
}

Expr logarithm(const Expr& x) {
  // x = m · 2^e with m in [√½, √2), and ln m = 2 atanh((m - 1) / (m + 1)).
  constexpr int kRootHalf = 0x3f3504f3;
  const Expr tiny = x < 0x1p-126, pattern = bits_of(select(tiny, x * 0x1p24, x)) & 0x7fffffff;
  const Expr exponent = (pattern - kRootHalf) >> 23;
  const Expr m = from_bits(pattern - exponent * (1 << 23)), s = (m - 1) / (m + 1);
  const Expr e = cast(DType::Float32, exponent) - select(tiny, 24.0, 0.0);
  const Expr finite =
      fma(e, kLn2High, fma(e, kLn2Low, s * polynomial(s * s, {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9})));
  return select((x > 0) & (x < kInfinity), finite, select(eq(x, 0), -kInfinity, select(x < 0, kNaN, x)));
}

/// sin(x + quarters · π/2).
Expr sine(const Expr& x, int quarters) {
  // π/2 is taken off in parts of 8 bits, whose multiples are exact up to 2^16. So that this reaches 2^28
  // quarter turns, `many` of them go first, in steps of 2^12, and `n` more after that.
  constexpr double kQuarter = std::numbers::pi / 2, kStep = 0x1p12;
  constexpr double kFirst = 0x1.92p0, kSecond = 0x1.fap-12, kThird = 0x1.54p-20,
                   kLeft = kQuarter - kFirst - kSecond - kThird;
  const Expr many = round_even(x * (1 / (kQuarter * kStep))) * kStep,
             nearer = x - many * kFirst - many * kSecond;
  const Expr n = round_even((nearer - many * (kThird + kLeft)) * (1 / kQuarter));
  const Expr rest =
      clamp(nearer - n * kFirst - many * kThird - n * kSecond - n * kThird - (many + n) * kLeft, -1.0, 1.0);
  const Expr square = rest * rest, turn = cast(DType::Int32, n - floor(n * 0.25) * 4) + quarters;
  const Expr odd = rest * polynomial(square, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
  const Expr even = polynomial(square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});
  const Expr value = select(eq(turn & 1, 0), odd, even);
  return select(eq(turn & 2, 0), value, -value);
}

Expr arctangent(const Expr& x) {
  // Brings |x| within tan(π/8) of zero, by atan a = π/2 + atan(-1/a) = π/4 + atan((a-1)/(a+1)).
  const Expr a = abs(x), far = a > std::numbers::sqrt2 + 1, middle = a > std::numbers::sqrt2 - 1;
  const Expr t = select(far, -1.0, select(middle, a - 1, a)) / select(far, a, select(middle, a + 1, 1.0));
  const Expr base = select(far, std::numbers::pi / 2, select(middle, std::numbers::pi / 4, 0.0));
  const Expr angle =
      fma(t, polynomial(t * t, {1, -1. / 3, 1. / 5, -1. / 7, 1. / 9, -1. / 11, 1. / 13, -1. / 15}), base);
  return select(x < 0, -angle, angle);
}

/// An odd function that is ±1 beyond `limit`, and x P(x²) / Q(x²) within. The coefficients are minimax fits
/// of the relative error, which is below 4e-7 in float32.
Expr saturating(const Expr& x, double limit, const std::vector<double>& p, const std::vector<double>& q) {
  const Expr square = x * x;
  return clamp(select(square > limit * limit, x, x * polynomial(square, p) / polynomial(square, q)), -1.0,
               1.0);
}

Expr power(const Expr& x, const Expr& y) {
  const Expr size = abs(x), whole = eq(floor(y), y), odd = whole & ne(floor(y * 0.5) * 2, y);
  Expr magnitude = exponential(y * logarithm(size));
  // Whole powers of whole numbers are whole.
  magnitude = select(whole & (y > 0) & eq(floor(x), x), round_even(magnitude), magnitude);
  magnitude = select(eq(y, 0) | eq(size, 1), 1.0, magnitude);
  return select(x < 0, select(odd, -magnitude, select(whole, magnitude, kNaN)), magnitude);
}

}  // namespace

Expr expand_elementary(Op op, const Expr& x, const Expr& y) {
  switch (op) {
    case Op::Exp: return exponential(x);
    case Op::Log: return logarithm(x);
    case Op::Sin: return sine(x, 0);
    case Op::Cos: return sine(x, 1);
    case Op::Atan: return arctangent(x);
    case Op::Pow: return power(x, y);
    case Op::Tanh:
      return saturating(x, 9, {1, 0.133810152, 0.00349557577, 2.06088791e-05, 1.33543792e-08},
                        {1, 0.467143308, 0.0258769351, 0.000328561462, 7.77644297e-07});
    case Op::Erf:
      return saturating(
          x, 3.92, {1.12837915, 0.190408871, 0.0527490081, 0.00376571176, 0.000284883366, 2.05004843e-06},
          {1, 0.502078209, 0.114110076, 0.0149694067, 0.00116255579, 3.80913482e-05});
    default: bug("not an elementary function");
  }
}

}  // namespace gingham::codegen
