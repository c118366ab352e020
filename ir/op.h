#pragma once

#include <gingham/dtype.h>

#include <span>

namespace gingham::ir {

enum class Op : uint8_t {
  // Leaves, and nodes with a payload.
  Literal,
  Variable,
  Symbol,
  Load,
  Linear,
  Cast,
  Bitcast,
  // Numbers.
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Neg,
  Min,
  Max,
  Abs,
  // Truth values and bits.
  Less,
  LessEqual,
  Equal,
  And,
  Or,
  Xor,
  Not,
  ShiftLeft,
  ShiftRight,
  Select,
  // Floats.
  Floor,
  Trunc,
  RoundEven,
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Atan,
  Tanh,
  Erf,
  Pow,
  Fma,
  IsNan,
  // Kernels only: an element of an array, by its number and offset, under a mask.
  Read,
};

/// A value of any type: `real` for floats, `integer` for the rest.
union Scalar {
  int64_t integer = 0;
  double real;
};

/// The one description of a scalar operation.
struct OpInfo {
  std::string_view name;
  /// Spellings, with {0}, {1} and {2} for the operands. Empty where lowering expands the operation first.
  std::string_view opencl, glsl;
  /// Rough instructions for one element.
  int cost = 1;
  /// Evaluation on float operands and on all others; null where the operation does not take them.
  double (*on_reals)(double, double, double) = nullptr;
  int64_t (*on_integers)(int64_t, int64_t, bool is_unsigned) = nullptr;
};

const OpInfo& info(Op op);

/// Whether the result is a Bool whatever the operands are.
constexpr bool is_comparison(Op op) {
  return op == Op::Less || op == Op::LessEqual || op == Op::Equal || op == Op::IsNan;
}

/// Evaluates any operation from Cast to IsNan, floats in float64. `operand` is the type of the last operand.
Scalar evaluate(Op op, DType result, DType operand, std::span<const Scalar> args);

}  // namespace gingham::ir
