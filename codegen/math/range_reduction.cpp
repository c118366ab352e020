#include "codegen/math/range_reduction.h"

#include <array>
#include <cmath>
#include <numbers>

#include "codegen/math/polynomial.h"

namespace gingham::codegen {

using namespace ir;

namespace {

constexpr double kQuarter = std::numbers::pi / 2;

/// The binary digits of 1 / 2π, 24 at a time.
constexpr std::array<uint32_t, 46> kTurnsPerRadian{
    0x28be60, 0xdb9391, 0x054a7f, 0x09d5f4, 0x7d4d37, 0x7036d8, 0xa5664f, 0x10e410, 0x7f9458, 0xeaf7ae,
    0xf1586d, 0xc91b8e, 0x909374, 0xb80192, 0x4bba82, 0x746487, 0x3f877a, 0xc72c4a, 0x69cfba, 0x208d7d,
    0x4baed1, 0x213a67, 0x1c09ad, 0x17df90, 0x4e6475, 0x8e60d4, 0xce7d27, 0x2117e2, 0xef7e4a, 0x0ec7fe,
    0x25fff7, 0x816603, 0xfbcbc4, 0x62d682, 0x9b47db, 0x4d9fb3, 0xc9f2c2, 0x6dd3d1, 0x8fd9a7, 0x97fa8b,
    0x5d49ee, 0xb1faf9, 0x7c5ecf, 0x41ce7d, 0xe294a4, 0xba9afe};

int digits_of(const Expr& x) { return x.type() == DType::Float64 ? 53 : 24; }

/// Veltkamp's rounding to a number of binary digits. The scaling keeps it from overflowing.
Expr leading_digits(const Expr& x, int digits) {
  const int dropped = digits_of(x) - digits;
  const Expr small = x * std::ldexp(1, -dropped - 1), spread = small * (std::ldexp(1, dropped) + 1);
  return (spread - (spread - small)) * std::ldexp(1, dropped + 1);
}

/// Two parts of half the digits each, whose products are exact.
std::array<Expr, 2> halves(const Expr& x) {
  const Expr high = leading_digits(x, digits_of(x) / 2);
  return {high, x - high};
}

/// An angle as a whole number of quarter turns, of which the last two bits count, and a rest within ±π/4.
struct Angle {
  Expr quarters, rest;
};

/// Cody and Waite's reduction: π/2 is taken off in parts so short that their multiples are exact.
Angle reduce_by_parts(const Expr& x, std::initializer_list<double> parts) {
  const Expr count = round_even(x * (1 / kQuarter));
  Expr rest = x;
  for (const double part : parts) rest = rest - count * part;
  return {cast(DType::Int32, count), rest};
}

/// Payne and Hanek's reduction, for a Float32 of at least 2^16. Of the digits of 1 / 2π, the early ones only
/// make whole turns and the late ones do not matter, so the exponent picks 52 of them.
Angle reduce_single(const Expr& x) {
  const Expr pattern = bitcast(DType::UInt32, x), mantissa = (pattern & 0x7fffff) | 0x800000;
  // The words start with eight zeros.
  const Expr start = ((pattern >> 23) & 255) - 142, shift = start & 31;
  const auto word = [&](int i) {
    const auto at = [](int number) {
      const int first = number * 32 - 8 + 24, chunk = first / 24;
      const uint64_t three = uint64_t{chunk > 0 ? kTurnsPerRadian[chunk - 1] : 0} << 40 |
                             uint64_t{kTurnsPerRadian[chunk]} << 16 | kTurnsPerRadian[chunk + 1] >> 8;
      return Expr::integer(DType::UInt32, static_cast<int64_t>(three << first % 24 >> 32));
    };
    return select(start < 64, select(start < 32, at(i), at(i + 1)), select(start < 96, at(i + 2), at(i + 3)));
  };
  const auto window = [&](int i) { return (word(i) << shift) | (word(i + 1) >> 1 >> (31 - shift)); };
  // In units of 2^-32 turns, so that whole turns wrap away.
  const Expr low = window(1) >> 12;
  const Expr size = mantissa * window(0) + ((mantissa >> 12) * low >> 8) + ((mantissa & 0xfff) * low >> 20);
  const Expr turns = select(x < 0, 0 - size, size), quarters = (turns + (1 << 29)) >> 30;
  return {cast(DType::Int32, quarters),
          cast(DType::Float32, cast(DType::Int32, turns - (quarters << 30))) * (kQuarter * 0x1p-30)};
}

/// The same for a Float64, in floating point, since a device may have that and no 64-bit integers.
Angle reduce_double(Expr x) {
  constexpr int kUsed = 6;
  std::vector<Expr> digits(63 + kUsed, Expr::real(x.type(), 0));
  for (size_t i = 0; i < kTurnsPerRadian.size(); ++i) digits[i] = Expr::real(x.type(), kTurnsPerRadian[i]);
  for (int skipped = 32; skipped > 0; skipped /= 2) {
    const Expr skips = abs(x) >= std::ldexp(1, 53 + 24 * skipped);
    x = select(skips, x * std::ldexp(1, -24 * skipped), x);
    for (int i = 0; i < skipped - 1 + kUsed; ++i) digits[i] = select(skips, digits[i + skipped], digits[i]);
  }
  const auto fraction = [](const Expr& turns) { return turns - round_even(turns); };
  Expr turns = Expr::real(x.type(), 0);
  for (int i = 0; i < kUsed; ++i) {
    for (const Expr& half : halves(x))
      turns = fraction(turns + fraction(half * digits[i] * std::ldexp(1, -24 * (i + 1))));
  }
  const Expr quarters = round_even(turns * 4);
  return {cast(DType::Int32, quarters), (turns * 4 - quarters) * kQuarter};
}

}  // namespace

Expr sine(const Expr& x, int quarters) {
  constexpr double kFirst = 0x1.92p0, kSecond = 0x1.fap-12, kThird = 0x1.54p-20;
  const bool wide = x.type() == DType::Float64;
  const Angle near =
      wide ? reduce_by_parts(x, {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69})
           : reduce_by_parts(x, {kFirst, kSecond, kThird, kQuarter - kFirst - kSecond - kThird});
  const Angle far = wide ? reduce_double(x) : reduce_single(x);
  const Expr is_far = (abs(x) >= 0x1p16) & (abs(x) < highest(x.type()));
  const Expr rest = select(is_far, far.rest, near.rest),
             turn = select(is_far, far.quarters, near.quarters) + quarters;
  const Expr odd =
      rest * series(rest * rest, wide ? 9 : 5, 1, [](double i) { return -1 / (2 * i * (2 * i + 1)); });
  const Expr even = series(rest * rest, wide ? 9 : 6, 1, [](double i) { return -1 / (2 * i * (2 * i - 1)); });
  const Expr value = select(eq(turn & 1, 0), odd, even);
  return select(eq(turn & 2, 0), value, -value);
}

Expr float_remainder(const Expr& a, const Expr& b) {
  // Each round takes off a multiple whose factor is the quotient's leading digits, with Dekker's exact
  // product. Four digits are spared, since a device's division may be several places off.
  constexpr int kRounds = 7;
  const Expr size = abs(b), inverse = 1 / size;
  const auto [high, low] = halves(size);
  Expr rest = abs(a);
  for (int round = 0; round < kRounds; ++round) {
    const Expr count = round_even(leading_digits(rest * inverse, digits_of(a) - 4)), rounded = count * size;
    const auto [many, few] = halves(count);
    rest = rest - rounded - (many * high - rounded + many * low + few * high + few * low);
  }
  rest = select(abs(rest) < size, select(rest < 0, rest + size, rest), std::nan(""));
  return select(abs(a) < size, a, select(a < 0, -rest, rest));
}

}  // namespace gingham::codegen
