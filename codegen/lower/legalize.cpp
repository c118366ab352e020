#include "codegen/lower/legalize.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/lower/kernel.h"
#include "codegen/math/elementary.h"
#include "codegen/math/soft_float.h"
#include "support/fail.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

bool is_narrow_integer(DType type) { return !is_float(type) && type != DType::Bool && bits(type) < 32; }

/// Keeps the low bits of an Int32 that a narrow type has.
Expr wrap(DType type, const Expr& x) {
  if (!is_narrow_integer(type)) return x;
  const int64_t mask = (int64_t{1} << bits(type)) - 1, sign = is_signed(type) ? (mask + 1) / 2 : 0;
  return sign ? ((x & mask) ^ sign) - sign : x & mask;
}

/// Rounds a Float32 to the nearest value of a 16-bit type.
Expr round_to(DType type, const Expr& x) {
  const int dropped = type == DType::Float16 ? 13 : 16;
  const Expr pattern = bitcast(DType::UInt32, x);
  const Expr raised = pattern + ((int64_t{1} << (dropped - 1)) - 1) + ((pattern >> dropped) & 1);
  Expr rounded = bitcast(DType::Float32, (raised >> dropped) << dropped);
  if (type == DType::Float16) {
    rounded = select(abs(x) < 0x1p-14, round_even(x * 0x1p24) * 0x1p-24, rounded);
    rounded = select(abs(x) >= 65520.0, x * highest(DType::Float32), rounded);
  }
  return select((pattern & 0x7fffffff) > 0x7f800000, x, rounded);
}

/// Floor division or its remainder, through unsigned magnitudes: GLSL leaves signed remainders undefined.
Expr divide(Op op, const Expr& a, const Expr& b) {
  const DType type = a.type(), bare = bits(type) == 64 ? DType::UInt64 : DType::UInt32;
  const Expr divisor = select(eq(b, 0), Expr::integer(type, 1), b);
  Expr quotient = a / divisor;
  if (is_signed(type)) {
    const auto magnitude = [&](const Expr& x) { return select(x < 0, 0 - cast(bare, x), cast(bare, x)); };
    const Expr toward_zero = cast(type, magnitude(a) / magnitude(divisor));
    const Expr exact = eq(magnitude(a) % magnitude(divisor), 0);
    quotient = select((a < 0) ^ (b < 0), select(exact, 0 - toward_zero, ~toward_zero), toward_zero);
  }
  return select(eq(b, 0), Expr::integer(type, 0), op == Op::Div ? quotient : a - quotient * b);
}

/// Whether a value has been through a function that rounds, so that a quotient of it is not exact anyway.
bool is_approximate(const Expr& x) {
  bool found = false;
  visit(x, [&](const Expr& part) {
    found |= (is_elementary(part) && part.op() != Op::Pow && part.op() != Op::Mod) || part.op() == Op::Fma;
    return !found && part.op() != Op::Load;
  });
  return found;
}

bool is_power_of_two(const Expr& x) {
  int exponent = 0;
  return x.op() == Op::Literal && std::abs(std::frexp(x->value.real, &exponent)) == 0.5;
}

/// A GPU's quotient may be two places off, and floor(6 / 3) must not be 1. The remainder corrects it. That is
/// taken with halves of 12 bits, whose products are exact with or without fused multiply-adds.
Expr rounded_quotient(const Expr& a, const Expr& b) {
  const auto high = [](const Expr& x) { return bitcast(DType::Float32, bitcast(DType::Int32, x) & -4096); };
  const Expr q = a / b, q_low = q - high(q), b_low = b - high(b);
  const Expr step = (a - high(q) * high(b) - high(q) * b_low - q_low * high(b) - q_low * b_low) / b;
  // At the ends of the range the remainder overflows or is flushed.
  return select(abs(step) < abs(q) * 0x1p-21, q + step, q);
}

/// Floor, Trunc or RoundEven of a Float64, by adding 2^52, beyond which it has no fraction.
Expr whole_double(Op op, const Expr& x) {
  const Expr size = abs(x), nearest = select(size < 0x1p52, size + 0x1p52 - 0x1p52, size);
  const Expr whole = op == Op::RoundEven ? nearest : select(nearest > size, nearest - 1, nearest);
  const Expr result = select(x < 0, -whole, whole);
  return op == Op::Floor ? select(result > x, result - 1, result) : result;
}

class Legalizer {
 public:
  Legalizer(const Target& target, std::function<Expr(const Expr&, Rewriter&)> leaf)
      : target_(target), leaf_(std::move(leaf)) {}

  std::optional<Expr> operator()(const Expr& expr, Rewriter& rewrite) const {
    const Op op = expr.op();
    const DType type = computed_type(expr.type(), target_);
    if (op == Op::Load || op == Op::Symbol || op == Op::Variable) return leaf_(expr, rewrite);
    if (op == Op::Literal) return literal(expr, type);
    if (op == Op::Read)
      return read(static_cast<int>(expr->value.integer), type, rewrite(expr.arg(0)), rewrite(expr.arg(1)));
    if (op == Op::Cast && (is_soft(expr) || is_soft(expr.arg(0)))) return convert_soft(expr, rewrite);
    if (op == Op::Cast) return convert(expr.type(), rewrite(expr.arg(0)));
    if (op == Op::Linear || op == Op::Bitcast) return {};
    if (is_elementary(expr) && (type != DType::Float64 || target_.language == Language::Glsl)) {
      const DType real = is_soft(expr) ? DType::Float64 : type;
      const auto operand = [&](const Expr& x) {
        // GELU divides by a constant first. These two functions do not amplify the last digit that a product
        // may lose.
        const bool scales =
            (op == Op::Erf || op == Op::Tanh) && x.op() == Op::Div && x.arg(1).op() == Op::Literal;
        if (x.op() == Op::Literal) return Expr::real(real, round_real(real, x->value.real));
        return cast(real, scales ? x.arg(0) * (1 / x.arg(1)) : x);
      };
      return rewrite(expand_elementary(op, operand(expr.args().front()), operand(expr.args().back())));
    }
    // lavapipe rounds a Float64 as if it were a Float32.
    if (op >= Op::Floor && op <= Op::RoundEven &&
        (is_soft(expr) || (type == DType::Float64 && target_.language == Language::Glsl)))
      return rewrite(whole_double(op, expr.arg(0)));
    if (op != Op::Select && is_soft(expr.args().back())) return on_soft_floats(expr, rewrite);
    const std::vector<Expr> args = rewrite(expr.args());
    if (op == Op::Div && type == DType::Float32 && !target_.family.cpu && !is_approximate(expr) &&
        !is_power_of_two(args[1]))
      return rounded_quotient(args[0], args[1]);
    if (is_float(args.back().type())) return on_floats(op, args);
    if (op == Op::Div || op == Op::Mod) {
      if (type != DType::Index) return wrap(expr.type(), divide(op, args[0], args[1]));
      const Range dividend = args[0]->range;
      if (!args[0]->has_symbols && !args[0]->has_loads &&
          (dividend.low < INT32_MIN || dividend.high > INT32_MAX)) {
        fail("an index is computed from a product as large as {}, and kernels divide in 32 bits",
             std::max(dividend.high, -dividend.low));
      }
      if (args[1]->range.low < (args[1]->has_loads ? 1 : 0)) {
        return cast(type, divide(op, cast(DType::Int32, args[0]), cast(DType::Int32, args[1])));
      }
    }
    if (op == Op::Abs) return is_signed(expr.type()) ? wrap(expr.type(), max(args[0], 0 - args[0])) : args[0];
    const Expr result = op == Op::Neg ? 0 - args[0] : apply(op, args);
    const bool may_overflow = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg ||
                              op == Op::Not || op == Op::ShiftLeft;
    return may_overflow ? wrap(expr.type(), result) : result;
  }

 private:
  bool is_soft(const Expr& x) const { return is_soft_float(x.type(), target_); }

  Expr on_soft_floats(const Expr& expr, Rewriter& rewrite) const {
    const Expr &a = expr.args().front(), &b = expr.args().back();
    if (expr.op() == Op::Min || expr.op() == Op::Max)
      return rewrite(select((expr.op() == Op::Min ? b < a : a < b) | is_nan(b), b, a));
    return soft_float::apply(expr.op(), rewrite(expr.args()));
  }

  Expr convert_soft(const Expr& expr, Rewriter& rewrite) const {
    const DType to = expr.type();
    const Expr x = rewrite(expr.arg(0));
    if (is_soft(expr)) return soft_float::from(x.type() == DType::Bool ? convert(DType::Int32, x) : x);
    return convert(to, is_float(to) ? soft_float::to_single(x)
                                    : soft_float::to_integer(to == DType::UInt64 ? to : DType::Int64, x));
  }

  static Expr literal(const Expr& expr, DType type) {
    if (is_float(expr.type()) && !is_float(type))
      return Expr::integer(type, std::bit_cast<int64_t>(expr->value.real));
    if (is_float(type)) return Expr::real(type, expr->value.real);
    const bool narrowed = expr.type() == DType::Int64 && type == DType::Int32;
    return Expr::integer(type, narrowed ? std::clamp<int64_t>(expr->value.integer, INT32_MIN, INT32_MAX)
                                        : expr->value.integer);
  }

  Expr convert(DType to, Expr x) const {
    constexpr int64_t kLargestIndex = int64_t{1} << 30;
    const DType type = computed_type(to, target_);
    if (x.type() == DType::Bool) return select(x, Expr::integer(type, 1), Expr::integer(type, 0));
    if (to == DType::Index) {
      x = select(x < kLargestIndex, x, kLargestIndex);
      if (is_signed(x.type())) x = select(x > -kLargestIndex, x, -kLargestIndex);
    }
    // OpenCL promises to round to the nearest, and GPUs have an instruction for it.
    if (to == DType::Float16 && target_.language == Language::OpenCL && !target_.family.cpu)
      return cast(type, cast(to, cast(type, x)));
    if (is_float(to) && bits(to) == 16) return round_to(to, cast(type, x));
    // Mesa 26 drops a cast to Float32 and back, unless something stands between the two.
    if (x.type() == DType::Float64 && type == DType::Float32 && target_.language == Language::Glsl)
      return select(on_floats(Op::IsNan, {x}), std::nan(""), cast(type, x));
    return wrap(to, cast(type, x));
  }

  Expr on_floats(Op op, const std::vector<Expr>& args) const {
    const Expr &a = args.front(), &b = args.back();
    if (op == Op::Min || op == Op::Max) {
      const Expr second = op == Op::Min ? b < a : a < b;
      const Expr chosen =
          select(b.op() == Op::Literal ? second | is_nan(b) : second | on_floats(Op::IsNan, {b}), b, a);
      const bool may_drop_nan = target_.language == Language::Glsl && !target_.features.float_controls;
      return may_drop_nan && a.op() != Op::Literal ? select(on_floats(Op::IsNan, {a}), a, chosen) : chosen;
    }
    // Mesa drops a product with zero even if it is `precise`, and would drop a NaN with it.
    if ((op == Op::Mul || op == Op::Fma) && target_.language == Language::Glsl &&
        a.type() == DType::Float32 && (a.is(0) || args[1].is(0))) {
      const Expr finite = (bitcast(DType::Int32, a.is(0) ? args[1] : a) & 0x7fffffff) < 0x7f800000;
      return select(finite, apply(op, args), std::nan(""));
    }
    // A shader compiler may assume that there are no NaNs, but it cannot argue with bits.
    if (op == Op::IsNan && target_.language == Language::Glsl) {
      return (bitcast(DType::Int32, cast(DType::Float32, a)) & 0x7fffffff) > 0x7f800000;
    }
    return apply(op, args);
  }

  const Target& target_;
  std::function<Expr(const Expr&, Rewriter&)> leaf_;
};

}  // namespace

Rewriter legalization(const Target& target, std::function<Expr(const Expr&, Rewriter&)> leaf) {
  return Rewriter(Legalizer(target, std::move(leaf)));
}

}  // namespace gingham::codegen
