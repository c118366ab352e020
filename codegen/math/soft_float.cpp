#include "codegen/math/soft_float.h"

#include "support/fail.h"

namespace gingham::codegen::soft_float {
namespace {

using ir::Expr;
using ir::Op;

Expr word(int64_t value) { return Expr::integer(DType::UInt64, value); }
Expr bit(const Expr& condition) { return select(condition, word(1), word(0)); }
Expr wide(const Expr& x) { return cast(DType::UInt64, x); }

/// Shifts right by any count from 0 up. The last bit is set if a set bit was lost, which is all that rounding
/// needs to know of those.
Expr sticky_shift(const Expr& x, const Expr& count) {
  const Expr places = wide(min(count, 63)), kept = x >> places;
  return kept | bit(ne(kept << places, x));
}

/// A finite number as ±mantissa · 2^exponent. The mantissa is a UInt64 below 2^63, and the exponent an Int32.
struct Parts {
  Expr negative, mantissa, exponent;

  /// The same number with its highest bit at `top`, which it must not be beyond.
  Parts normalized(int top) const {
    Parts result = *this;
    for (int step = 32; step > 0; step /= 2) {
      const Expr is_short = eq(result.mantissa >> (top + 1 - step), 0);
      result.mantissa = select(is_short, result.mantissa << step, result.mantissa);
      result.exponent = select(is_short, result.exponent - step, result.exponent);
    }
    return result;
  }
};

/// The layout of a float type in the low bits of a UInt64.
struct Format {
  int fraction_bits, exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  Expr sign() const { return word(int64_t{1} << (fraction_bits + exponent_bits)); }
  Expr infinity() const { return word(int64_t{2 * bias() + 1} << fraction_bits); }
  Expr magnitude(const Expr& x) const { return x & (sign() - 1); }
  Expr is_nan(const Expr& x) const { return magnitude(x) > infinity(); }
  Expr is_infinite(const Expr& x) const { return eq(magnitude(x), infinity()); }
  Expr is_zero(const Expr& x) const { return eq(magnitude(x), 0); }

  Parts unpack(const Expr& x) const {
    const Expr field = max(magnitude(x) >> fraction_bits, 1);
    return {ne(x & sign(), 0), magnitude(x) - ((field - 1) << fraction_bits),
            cast(DType::Int32, field) - (bias() + fraction_bits)};
  }

  /// Rounds to the nearest number, or gives NaN or an infinity where the conditions say so.
  Expr pack(const Parts& parts, const Expr& nan, const Expr& infinite) const {
    constexpr int kTop = 62;
    const int dropped = kTop - fraction_bits;
    const Parts normal = parts.normalized(kTop);
    const Expr field = normal.exponent + (kTop + bias()),
               mantissa = sticky_shift(normal.mantissa, max(1 - field, 0));
    const Expr rounded =
        (mantissa + ((int64_t{1} << (dropped - 1)) - 1) + ((mantissa >> dropped) & 1)) >> dropped;
    // The mantissa's leading bit adds one to the field, and a carry of the rounding one more.
    const Expr finite =
        min((wide(clamp(field, 1, 2 * bias() + 1) - 1) << fraction_bits) + rounded, infinity());
    const Expr size = select(infinite, infinity(), select(eq(parts.mantissa, 0), word(0), finite));
    return select(nan, sign() - 1, size | select(parts.negative, sign(), word(0)));
  }
};

constexpr Format kDouble{52, 11}, kSingle{23, 8};

Expr convert(const Format& from, const Format& to, const Expr& x) {
  return to.pack(from.unpack(x), from.is_nan(x), from.is_infinite(x));
}

Expr either_is_nan(const Expr& a, const Expr& b) { return kDouble.is_nan(a) | kDouble.is_nan(b); }

Expr add(const Expr& a, const Expr& b) {
  constexpr int kGuardBits = 9;
  const Expr ordered = kDouble.magnitude(a) >= kDouble.magnitude(b), larger = select(ordered, a, b),
             smaller = select(ordered, b, a);
  const Parts x = kDouble.unpack(larger), y = kDouble.unpack(smaller);
  const Expr first = x.mantissa << kGuardBits,
             second = sticky_shift(y.mantissa << kGuardBits, x.exponent - y.exponent);
  const Expr opposed = x.negative ^ y.negative, sum = select(opposed, first - second, first + second);
  return kDouble.pack({x.negative & (y.negative | ne(sum, 0)), sum, x.exponent - kGuardBits},
                      kDouble.is_nan(larger) | (opposed & kDouble.is_infinite(smaller)),
                      kDouble.is_infinite(larger));
}

Expr multiply(const Expr& a, const Expr& b) {
  // The product of halves of 26 bits, of which the lowest 44 bits only leave a trace.
  constexpr int64_t kLowHalf = (1 << 26) - 1;
  const Parts x = kDouble.unpack(a).normalized(52), y = kDouble.unpack(b).normalized(52);
  const Expr x_high = x.mantissa >> 26, x_low = x.mantissa & kLowHalf, y_high = y.mantissa >> 26,
             y_low = y.mantissa & kLowHalf;
  const Expr low = x_low * y_low, middle = x_high * y_low + x_low * y_high + (low >> 26);
  const Expr product = ((x_high * y_high << 8) + (middle >> 18)) | bit(ne((middle << 46) | (low << 38), 0));
  const Expr infinite = kDouble.is_infinite(a) | kDouble.is_infinite(b);
  return kDouble.pack({x.negative ^ y.negative, product, x.exponent + y.exponent + 44},
                      either_is_nan(a, b) | (infinite & eq(product, 0)), infinite);
}

Expr divide(const Expr& a, const Expr& b) {
  // Long division, with as many bits at a time as fit beside a mantissa.
  constexpr int kSteps = 6, kStepBits = 10;
  const Parts x = kDouble.unpack(a).normalized(52), y = kDouble.unpack(b).normalized(52);
  const Expr divisor = max(y.mantissa, 1);
  Expr quotient = word(0), rest = x.mantissa;
  for (int step = 0; step < kSteps; ++step) {
    const Expr digit = (rest << kStepBits) / divisor;
    quotient = (quotient << kStepBits) + digit;
    rest = (rest << kStepBits) - digit * divisor;
  }
  const Expr vanishes = kDouble.is_infinite(b);
  return kDouble.pack(
      {x.negative ^ y.negative, select(vanishes, word(0), quotient | bit(ne(rest, 0))),
       x.exponent - y.exponent - kSteps * kStepBits},
      either_is_nan(a, b) | (kDouble.is_zero(a) & kDouble.is_zero(b)) | (kDouble.is_infinite(a) & vanishes),
      kDouble.is_infinite(a) | kDouble.is_zero(b));
}

Expr square_root(const Expr& a) {
  // One bit of the root for every two of the mantissa, and then of 56 zeros.
  const Parts x = kDouble.unpack(a).normalized(52);
  const Expr mantissa = x.mantissa << wide(x.exponent & 1);
  Expr root = word(0), rest = word(0);
  for (int place = 52; place >= -56; place -= 2) {
    rest = (rest << 2) | (place >= 0 ? (mantissa >> place) & 3 : word(0));
    const Expr trial = (root << 2) | 1, fits = rest >= trial;
    rest = select(fits, rest - trial, rest);
    root = (root << 1) | bit(fits);
  }
  return kDouble.pack({x.negative, (root << 1) | bit(ne(rest, 0)), (x.exponent >> 1) - 29},
                      kDouble.is_nan(a) | (x.negative & ~kDouble.is_zero(a)), kDouble.is_infinite(a));
}

/// An integer that orders as the number does.
Expr rank_of(const Expr& x) {
  const Expr size = kDouble.magnitude(x);
  return select(eq(size, x), kDouble.sign() + size, kDouble.sign() - size);
}

}  // namespace

Expr apply(Op op, const std::vector<Expr>& args) {
  const Expr &a = args.front(), &b = args.back();
  switch (op) {
    case Op::Add: return add(a, b);
    case Op::Sub: return add(a, b ^ kDouble.sign());
    case Op::Mul: return multiply(a, b);
    case Op::Div: return divide(a, b);
    case Op::Fma: return add(multiply(a, args[1]), b);
    case Op::Neg: return a ^ kDouble.sign();
    case Op::Abs: return kDouble.magnitude(a);
    case Op::Sqrt: return square_root(a);
    case Op::IsNan: return kDouble.is_nan(a);
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal: return ir::apply(op, {rank_of(a), rank_of(b)}) & ~either_is_nan(a, b);
    default: bug("not an operation of soft floats");
  }
}

Expr from(const Expr& x) {
  if (is_float(x.type())) return convert(kSingle, kDouble, wide(bitcast(DType::UInt32, x)));
  const Expr negative = is_signed(x.type()) ? x < 0 : Expr(false),
             pattern = wide(is_signed(x.type()) ? cast(DType::Int64, x) : x);
  const Expr size = select(negative, 0 - pattern, pattern), excess = cast(DType::Int32, size >> 63);
  return kDouble.pack({negative, sticky_shift(size, excess), excess}, false, false);
}

Expr to_single(const Expr& x) {
  return bitcast(DType::Float32, cast(DType::UInt32, convert(kDouble, kSingle, x)));
}

Expr to_integer(DType type, const Expr& x) {
  const auto [negative, mantissa, exponent] = kDouble.unpack(x);
  const Expr size = mantissa << wide(clamp(exponent, 0, 63)) >> wide(clamp(0 - exponent, 0, 63));
  return select(exponent > (is_signed(type) ? 10 : 11), select(negative, ir::lowest(type), ir::highest(type)),
                cast(type, select(negative, 0 - size, size)));
}

}  // namespace gingham::codegen::soft_float
