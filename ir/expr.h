#pragma once

#include <gingham/dtype.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/op.h"
#include "support/hash.h"

namespace gingham::ir {

struct ExprNode;
struct Node;
class Symbols;

/// Closed bounds on an integer. ±kUnbounded stands for no bound.
struct Range {
  static constexpr int64_t kUnbounded = int64_t{1} << 62;
  int64_t low = -kUnbounded, high = kUnbounded;
};

/// An immutable, typed scalar expression, simplified as it is built.
///
/// Sizes and positions have the type Index: exact integers, kept as a sorted linear sum. Other integer types
/// wrap. Operands must have one type, except that an Index converts to the other operand's type and a literal
/// takes it.
///
/// `==` says whether two expressions are the same; `eq` builds a comparison.
class Expr {
 public:
  Expr() : Expr(0) {}
  /// An Index, or a Bool from a bool.
  template <std::integral T>
  Expr(T value) : Expr(integer(std::same_as<T, bool> ? DType::Bool : DType::Index, value)) {}
  /// A Float32 that keeps all the digits of `value`, in case it meets a Float64.
  Expr(double value) : Expr(real(DType::Float32, value)) {}
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  /// A literal of any type.
  static Expr integer(DType type, int64_t value);
  static Expr real(DType type, double value);
  static Expr literal(DType type, Scalar value);

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }
  Op op() const;
  DType type() const;
  const std::vector<Expr>& args() const;
  const Expr& arg(size_t i) const { return args()[i]; }
  Hash hash() const;

  /// The value of an integer, Index or Bool literal.
  std::optional<int64_t> as_integer() const;
  /// Whether this is a literal, of any type, with that value.
  bool is(double value) const;

  friend bool operator==(const Expr& a, const Expr& b) { return a.hash() == b.hash(); }

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op = Op::Literal;
  DType type = DType::Index;
  /// A Variable has its extent here, if it has one; a Load has its indices.
  std::vector<Expr> args;
  /// Literal: the value. Variable and Symbol: the identity. Linear: the constant term. Load: the node's
  /// result.
  Scalar value;
  /// Linear: one for each argument.
  std::vector<int64_t> coefficients;
  /// Load: the node that is read.
  std::shared_ptr<const Node> source;
  /// Symbol: the table that it belongs to.
  std::shared_ptr<Symbols> symbols;

  /// Derived from the above. Equal hashes mean equal expressions, so no table of nodes is needed.
  Hash hash;
  Range range;
  /// Bit (identity mod 64) for each Variable below, to skip subtrees that cannot hold a given one.
  uint64_t variables = 0;
  bool has_loads = false, has_symbols = false;
};

inline Op Expr::op() const { return node_->op; }
inline DType Expr::type() const { return node_->type; }
inline const std::vector<Expr>& Expr::args() const { return node_->args; }
inline Hash Expr::hash() const { return node_->hash; }

/// Fills in a node's derived fields, and simplifies nothing.
Expr seal(ExprNode node);

/// Builds and simplifies any operation whose operands decide its type.
Expr apply(Op op, std::vector<Expr> args);

/// Floats become integers by dropping the fraction, and anything becomes Bool by `!= 0`. A cast to a 16-bit
/// float rounds, though arithmetic on one may keep more digits. A cast to Index saturates at ±2^30, so a wild
/// index stays out of range.
Expr cast(DType type, const Expr& x);
/// Between Float32, Int32 and UInt32.
Expr bitcast(DType type, const Expr& x);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::Mul, {a, b}); }
/// Integer division floors, and gives 0 for a divisor of 0.
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::Div, {a, b}); }
/// For integers it has the divisor's sign, and is 0 for a divisor of 0. For floats it is std::fmod.
inline Expr operator%(const Expr& a, const Expr& b) { return apply(Op::Mod, {a, b}); }
inline Expr operator-(const Expr& x) { return apply(Op::Neg, {x}); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

inline Expr operator<(const Expr& a, const Expr& b) { return apply(Op::Less, {a, b}); }
inline Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::LessEqual, {a, b}); }
inline Expr operator>(const Expr& a, const Expr& b) { return b < a; }
inline Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
inline Expr eq(const Expr& a, const Expr& b) { return apply(Op::Equal, {a, b}); }

/// Logical on Bool, bitwise on integers.
inline Expr operator&(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
inline Expr operator|(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
inline Expr operator^(const Expr& a, const Expr& b) { return apply(Op::Xor, {a, b}); }
inline Expr operator~(const Expr& x) { return apply(Op::Not, {x}); }
inline Expr ne(const Expr& a, const Expr& b) { return ~eq(a, b); }
/// The count must be below the type's width.
inline Expr operator<<(const Expr& a, const Expr& b) { return apply(Op::ShiftLeft, {a, b}); }
inline Expr operator>>(const Expr& a, const Expr& b) { return apply(Op::ShiftRight, {a, b}); }

inline Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return apply(Op::Select, {condition, yes, no});
}
/// A NaN in either operand gives NaN.
inline Expr min(const Expr& a, const Expr& b) { return apply(Op::Min, {a, b}); }
inline Expr max(const Expr& a, const Expr& b) { return apply(Op::Max, {a, b}); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
inline Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }

// Floats only, with the meaning of their namesakes in <cmath>.
inline Expr floor(const Expr& x) { return apply(Op::Floor, {x}); }
inline Expr ceil(const Expr& x) { return -floor(-x); }
inline Expr trunc(const Expr& x) { return apply(Op::Trunc, {x}); }
inline Expr round_even(const Expr& x) { return apply(Op::RoundEven, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Op::Sqrt, {x}); }
inline Expr exp(const Expr& x) { return apply(Op::Exp, {x}); }
inline Expr log(const Expr& x) { return apply(Op::Log, {x}); }
inline Expr sin(const Expr& x) { return apply(Op::Sin, {x}); }
inline Expr cos(const Expr& x) { return apply(Op::Cos, {x}); }
inline Expr atan(const Expr& x) { return apply(Op::Atan, {x}); }
inline Expr tanh(const Expr& x) { return apply(Op::Tanh, {x}); }
inline Expr erf(const Expr& x) { return apply(Op::Erf, {x}); }
inline Expr pow(const Expr& a, const Expr& b) { return apply(Op::Pow, {a, b}); }
/// Rounds once or twice, as is faster. No other product is fused into a sum.
inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::Fma, {a, b, c}); }
inline Expr is_nan(const Expr& x) { return apply(Op::IsNan, {x}); }

/// The least and the greatest value of a type: infinities for floats.
Expr lowest(DType type);
Expr highest(DType type);

/// A variable that runs over [0, extent).
class Axis : public Expr {
 public:
  /// Distinct from every other axis.
  explicit Axis(const Expr& extent);
  /// The same as any other axis with this identity and extent. Identities from kFirstFresh on are those of
  /// fresh axes.
  Axis(int64_t identity, const Expr& extent);

  static constexpr int64_t kFirstFresh = int64_t{1} << 32;

  const Expr& extent() const { return arg(0); }
  int64_t identity() const { return (*this)->value.integer; }
};

/// Sizes, or a position. Each is an Index.
using Dims = std::vector<Expr>;
using Axes = std::vector<Axis>;

/// A fresh axis for each size.
Axes axes_for(const Dims& shape);
Dims extents(const Axes& axes);
inline Axes operator+(Axes a, const Axes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}
inline Dims operator+(Dims a, const Dims& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}
inline Dims position(const Axes& axes) { return {axes.begin(), axes.end()}; }
inline Dims to_dims(const std::vector<int64_t>& shape) { return {shape.begin(), shape.end()}; }
Expr product(const Dims& dims);
/// The number of points that the axes span.
inline Expr points(const Axes& axes) { return product(extents(axes)); }

/// Row-major offset of a position, and its inverse.
Expr flatten_index(const Dims& index, const Dims& shape);
Dims unflatten_index(const Expr& offset, const Dims& shape);
/// The values of some axes at a row-major offset among their points.
inline Dims point_at(const Expr& offset, const Axes& axes) { return unflatten_index(offset, extents(axes)); }
/// Whether a position lies inside a shape.
Expr inside(const Dims& index, const Dims& shape);

std::string to_string(const Expr& expr);
/// "1x224x224x3", or "scalar".
std::string to_string(const Dims& dims);

}  // namespace gingham::ir

template <>
struct std::hash<gingham::ir::Expr> {
  size_t operator()(const gingham::ir::Expr& expr) const { return expr.hash().low; }
};
