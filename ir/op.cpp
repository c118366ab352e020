#include "ir/op.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "support/numbers.h"

namespace gingham::ir {
namespace {

using I = int64_t;
using U = uint64_t;

bool less(I a, I b, bool is_unsigned) { return is_unsigned ? U(a) < U(b) : a < b; }

I divide(I a, I b, bool is_unsigned) {
  if (b == 0) return 0;
  if (is_unsigned) return I(U(a) / U(b));
  return b == -1 ? I(-U(a)) : floor_div(a, b);
}

#define REAL(formula)                                                                             \
  []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { \
    return formula;                                                                               \
  }
#define INTEGER(formula) \
  []([[maybe_unused]] I a, [[maybe_unused]] I b, [[maybe_unused]] bool u) -> I { return I(formula); }

// In the order of Op.
// clang-format off
constexpr std::array<OpInfo, static_cast<size_t>(Op::Read) + 1> kTable{{
    {"literal", "", "", 0},
    {"variable", "", "", 0},
    {"symbol", "", "", 0},
    {"load", "", "", 1},
    {"linear", "", "", 0},
    {"cast", "", "", 1},
    {"bitcast", "", "", 0},
    {"+", "{0} + {1}", "{0} + {1}", 1, REAL(a + b), INTEGER(U(a) + U(b))},
    {"-", "{0} - {1}", "{0} - {1}", 1, REAL(a - b), INTEGER(U(a) - U(b))},
    {"*", "{0} * {1}", "{0} * {1}", 1, REAL(a * b), INTEGER(U(a) * U(b))},
    {"/", "{0} / {1}", "{0} / {1}", 6, REAL(a / b), INTEGER(divide(a, b, u))},
    {"%", "{0} % {1}", "{0} % {1}", 6, REAL(std::fmod(a, b)), INTEGER(b == 0 ? 0 : U(a) - U(divide(a, b, u)) * U(b))},
    {"neg", "-{0}", "-{0}", 1, REAL(-a), INTEGER(-U(a))},
    {"min", "min({0}, {1})", "min({0}, {1})", 1, REAL(b < a || std::isnan(b) ? b : a), INTEGER(less(b, a, u) ? b : a)},
    {"max", "max({0}, {1})", "max({0}, {1})", 1, REAL(a < b || std::isnan(b) ? b : a), INTEGER(less(a, b, u) ? b : a)},
    {"abs", "fabs({0})", "abs({0})", 1, REAL(std::fabs(a)), INTEGER(less(a, 0, u) ? -U(a) : U(a))},
    {"<", "{0} < {1}", "{0} < {1}", 1, REAL(a < b), INTEGER(less(a, b, u))},
    {"<=", "{0} <= {1}", "{0} <= {1}", 1, REAL(a <= b), INTEGER(!less(b, a, u))},
    {"==", "{0} == {1}", "{0} == {1}", 1, REAL(a == b), INTEGER(a == b)},
    {"&", "{0} & {1}", "{0} & {1}", 1, nullptr, INTEGER(a & b)},
    {"|", "{0} | {1}", "{0} | {1}", 1, nullptr, INTEGER(a | b)},
    {"^", "{0} ^ {1}", "{0} ^ {1}", 1, nullptr, INTEGER(a ^ b)},
    {"not", "~{0}", "~{0}", 1, nullptr, INTEGER(~a)},
    {"<<", "{0} << {1}", "{0} << {1}", 1, nullptr, INTEGER(U(a) << (b & 63))},
    {">>", "{0} >> {1}", "{0} >> {1}", 1, nullptr, INTEGER(u ? I(U(a) >> (b & 63)) : a >> (b & 63))},
    {"select", "{0} ? {1} : {2}", "{0} ? {1} : {2}", 1},
    {"floor", "floor({0})", "floor({0})", 1, REAL(std::floor(a))},
    {"trunc", "trunc({0})", "trunc({0})", 1, REAL(std::trunc(a))},
    {"round_even", "rint({0})", "roundEven({0})", 1, REAL(std::nearbyint(a))},
    {"sqrt", "sqrt({0})", "sqrt({0})", 6, REAL(std::sqrt(a))},
    {"exp", "exp({0})", "", 14, REAL(std::exp(a))},
    {"log", "log({0})", "", 22, REAL(std::log(a))},
    {"sin", "sin({0})", "", 24, REAL(std::sin(a))},
    {"cos", "cos({0})", "", 24, REAL(std::cos(a))},
    {"atan", "atan({0})", "", 24, REAL(std::atan(a))},
    {"tanh", "tanh({0})", "", 24, REAL(std::tanh(a))},
    {"erf", "erf({0})", "", 24, REAL(std::erf(a))},
    {"pow", "pow({0}, {1})", "", 50, REAL(std::pow(a, b))},
    {"fma", "{0} * {1} + {2}", "fma({0}, {1}, {2})", 1, REAL(a * b + c)},
    {"is_nan", "{0} != {0}", "", 1, REAL(std::isnan(a))},
    {"read", "", "", 1},
}};
// clang-format on

Scalar convert(DType to, DType from, Scalar x) {
  constexpr I kLargestIndex = I{1} << 30;
  const bool huge = from == DType::UInt64 && x.integer < 0;
  const double real = is_float(from) ? x.real : huge ? double(U(x.integer)) : double(x.integer);
  if (is_float(to)) return {.real = round_real(to, real)};
  if (to == DType::Index) return {truncate_real(to, std::clamp<double>(real, -kLargestIndex, kLargestIndex))};
  return {is_float(from) ? truncate_real(to, real) : wrap_integer(to, x.integer)};
}

Scalar reinterpret(DType to, DType from, Scalar x) {
  const auto pattern = is_float(from) ? std::bit_cast<uint32_t>(float(x.real)) : uint32_t(x.integer);
  return is_float(to) ? Scalar{.real = std::bit_cast<float>(pattern)} : Scalar{wrap_integer(to, pattern)};
}

}  // namespace

const OpInfo& info(Op op) { return kTable[static_cast<size_t>(op)]; }

Scalar evaluate(Op op, DType result, DType operand, std::span<const Scalar> args) {
  if (op == Op::Cast) return convert(result, operand, args[0]);
  if (op == Op::Bitcast) return reinterpret(result, operand, args[0]);
  if (op == Op::Select) return args[0].integer ? args[1] : args[2];
  if (op == Op::Not && result == DType::Bool) return {args[0].integer ^ 1};
  const Scalar a = args.front(), b = args[args.size() > 1 ? 1 : 0], c = args.back();
  if (!is_float(operand)) {
    return {wrap_integer(result, info(op).on_integers(a.integer, b.integer, !is_signed(operand)))};
  }
  const double value = info(op).on_reals(a.real, b.real, c.real);
  return is_comparison(op) ? Scalar{value != 0} : Scalar{.real = value};
}

}  // namespace gingham::ir
