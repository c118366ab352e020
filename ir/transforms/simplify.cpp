// The constructors of expressions: they settle types, fold literals and apply identities that are exact.

#include <algorithm>
#include <array>

#include "ir/expr.h"
#include "ir/index/algebra.h"
#include "ir/index/symbols.h"
#include "support/fail.h"
#include "support/numbers.h"

namespace gingham::ir {
namespace {

bool is_literal(const Expr& x) { return x.op() == Op::Literal; }

Expr make(Op op, DType type, std::vector<Expr> args) {
  if (!std::ranges::all_of(args, is_literal)) return seal({.op = op, .type = type, .args = std::move(args)});
  std::array<Scalar, 3> values;
  for (size_t i = 0; i < args.size(); ++i) values[i] = args[i]->value;
  Scalar result = evaluate(op, type, args.back().type(), {values.data(), args.size()});
  // Arithmetic on float32 numbers rounds as a kernel's would, so that floor(0.7f * 10) is 7 here too.
  const auto is_single = [](const Expr& x) {
    return !is_float(x.type()) || x.is(round_real(DType::Float32, x->value.real));
  };
  if (type == DType::Float32 && std::ranges::all_of(args, is_single))
    result.real = round_real(type, result.real);
  return Expr::literal(type, result);
}

/// How firmly an operand holds on to its type when it meets another.
int firmness(const Expr& x) {
  if (x.type() == DType::Index) return 0;
  if (!is_literal(x)) return 3;
  return x.type() == DType::Float32 ? 1 : 2;
}

DType unify(Op op, std::span<Expr> operands) {
  const DType type = std::ranges::max_element(operands, {}, firmness)->type();
  for (Expr& x : operands) {
    if (is_literal(x) && is_float(x.type()) && is_float(type)) {
      x = Expr::real(type, is_comparison(op) ? round_real(type, x->value.real) : x->value.real);
    } else if (x.type() == type) {
      continue;
    } else if (x.type() == DType::Index || x.as_integer()) {
      x = cast(type, x);
    } else if (is_literal(x) && x.is(static_cast<double>(truncate_real(type, x->value.real)))) {
      x = Expr::real(type, x->value.real);
    } else {
      fail("the operands of '{}' have different types: {} and {}", info(op).name, name(type), name(x.type()));
    }
  }
  return type;
}

/// Integer arithmetic on sizes, as exporters write it, stays in the index algebra.
std::optional<Expr> apply_to_sizes(Op op, DType type, const std::vector<Expr>& operands) {
  if ((type != DType::Int64 && type != DType::Int32) || op < Op::Add || (op > Op::Equal && op != Op::Select))
    return {};
  if (std::ranges::all_of(operands, is_literal)) return {};
  std::vector<Expr> args = operands;
  // Positions are compared as such too, which spares a mask its 64-bit arithmetic.
  const bool positions = std::ranges::any_of(args, [](const Expr& x) { return x->variables != 0; });
  for (Expr& x : args) {
    if ((x->variables != 0 && !is_comparison(op)) || x->has_loads) return {};
    if (x.type() == DType::Bool) continue;
    if (x.op() == Op::Cast && x.arg(0).type() == DType::Index) {
      x = Expr(x.arg(0));
    } else if (is_literal(x) &&
               ((op >= Op::Min && !positions) ||
                std::max(x->range.high, -x->range.low) < (positions ? 1 << 30 : Axis::kFirstFresh))) {
      x = x->value.integer;
    } else {
      return {};
    }
  }
  const Expr result = apply(op, std::move(args));
  if (is_comparison(op)) return result;
  // Kernels compute an Index in 32 bits, and it does not wrap as the model's integers do.
  if (op <= Op::Mul && !holds(inside({result - INT32_MIN}, {int64_t{1} << 32}))) return {};
  // cast() would move into a choice between literals, and so come back here.
  return result.op() == Op::Select ? make(Op::Cast, type, {result}) : cast(type, result);
}

std::optional<Expr> apply_to_truth_values(Op op, const std::vector<Expr>& args) {
  const Expr &a = args.front(), &b = args.back();
  switch (op) {
    case Op::Min:
    case Op::Mul: return a & b;
    case Op::Max:
    case Op::Add: return a | b;
    case Op::Equal: return ~(a ^ b);
    case Op::Less: return ~a & b;
    case Op::LessEqual: return ~a | b;
    case Op::And:
    case Op::Or: {
      const bool neutral = op == Op::And;
      if (a == b || a.is(neutral) || b.is(!neutral)) return b;
      if (b.is(neutral) || a.is(!neutral)) return a;
      return {};
    }
    case Op::Not:
      if (a.op() == Op::Not) return a.arg(0);
      if (a.op() == Op::Less && a.arg(0).type() == DType::Index) return a.arg(0) >= a.arg(1);
      return {};
    default: return {};
  }
}

std::optional<Expr> apply_identity(Op op, const std::vector<Expr>& args) {
  const Expr &a = args.front(), &b = args.back();
  switch (op) {
    case Op::Add: return a.is(0) ? std::optional(b) : b.is(0) ? std::optional(a) : std::nullopt;
    case Op::Mul: return a.is(1) ? std::optional(b) : b.is(1) ? std::optional(a) : std::nullopt;
    case Op::Sub: return b.is(0) ? std::optional(a) : std::nullopt;
    case Op::Div: return b.is(1) ? std::optional(a) : std::nullopt;
    case Op::Neg: return a.op() == Op::Neg ? std::optional(a.arg(0)) : std::nullopt;
    case Op::Min: return a == b || b == highest(a.type()) ? std::optional(a) : std::nullopt;
    case Op::Max: return a == b || b == lowest(a.type()) ? std::optional(a) : std::nullopt;
    case Op::Pow:
      if (b.is(1)) return a;
      if (b.is(2)) return a * a;
      if (b.is(3)) return a * a * a;
      if (b.is(-1)) return 1 / a;
      if (b.is(0.5)) return sqrt(a);
      return {};
    default: return {};
  }
}

Expr make_select(DType type, std::vector<Expr> args) {
  if (args[0].type() != DType::Bool) fail("a condition must be a bool, not {}", name(args[0].type()));
  if (is_literal(args[0])) return args[args[0].is(1) ? 1 : 2];
  if (args[1] == args[2]) return args[1];
  if (type == DType::Bool) return (args[0] & args[1]) | (~args[0] & args[2]);
  if (args[1].op() == Op::Select && args[1].arg(2) == args[2]) {
    return select(args[0] & args[1].arg(0), args[1].arg(1), args[2]);
  }
  return make(Op::Select, type, std::move(args));
}

/// Compares a widened integer with a literal in its own type. That is cheaper, and Mesa 22.3 takes
/// `0 < int64(x)` as true for 0.
std::optional<Expr> compare_unwidened(Op op, std::vector<Expr> args) {
  for (const int side : {0, 1}) {
    const Expr wide = args[side];
    const std::optional<int64_t> literal = args[1 - side].as_integer();
    if (!literal || wide.op() != Op::Cast || wide.type() != DType::Int64) continue;
    const DType narrow = wide.arg(0).type();
    if (narrow < DType::Int8 || narrow > DType::UInt32) continue;
    // Against a literal beyond the type, every value compares as 0 does.
    const bool fits = wrap_integer(narrow, *literal) == *literal;
    args[side] = fits ? wide.arg(0) : Expr::integer(DType::Int64, 0);
    if (fits) args[1 - side] = Expr::integer(narrow, *literal);
    return apply(op, std::move(args));
  }
  return {};
}

}  // namespace

Expr apply(Op op, std::vector<Expr> args) {
  const DType type = unify(op, std::span(args).subspan(op == Op::Select ? 1 : 0));
  if (auto result = apply_to_sizes(op, type, args)) return *result;
  if (op == Op::Select) return make_select(type, std::move(args));
  if (type == DType::Int64 && args.size() == 2 && is_comparison(op)) {
    if (auto result = compare_unwidened(op, args)) return *result;
  }
  if (is_float(type) ? !info(op).on_reals : !info(op).on_integers) {
    fail("'{}' does not take {} operands", info(op).name, name(type));
  }
  if (!std::ranges::all_of(args, is_literal)) {
    // A literal goes second, where later rules look for it.
    if ((op == Op::Min || op == Op::Max) && is_literal(args[0])) std::swap(args[0], args[1]);
    const auto result = type == DType::Index  ? apply_to_indices(op, args.front(), args.back())
                        : type == DType::Bool ? apply_to_truth_values(op, args)
                                              : apply_identity(op, args);
    if (result) return *result;
  }
  return make(op, is_comparison(op) ? DType::Bool : type, std::move(args));
}

Expr cast(DType type, const Expr& x) {
  if (x.type() == type) return x;
  if (type == DType::Bool) return ne(x, 0);
  if (x.op() == Op::Cast && x.arg(0).type() == DType::Index && !is_float(x.type()) && bits(x.type()) >= 32 &&
      is_signed(x.type())) {
    return cast(type, x.arg(0));
  }
  if (x.op() == Op::Select && is_literal(x.arg(1)) && is_literal(x.arg(2))) {
    return select(x.arg(0), cast(type, x.arg(1)), cast(type, x.arg(2)));
  }
  return make(Op::Cast, type, {x});
}

Expr bitcast(DType type, const Expr& x) {
  invariant(bits(type) == 32 && bits(x.type()) == 32, "bitcast takes 32-bit types");
  if (!is_float(type) && !is_float(x.type())) return cast(type, x);
  return x.type() == type ? x : make(Op::Bitcast, type, {x});
}

}  // namespace gingham::ir
