#pragma once

#include "ir/expr.h"

namespace gingham::ir {

/// Sizes that are known only at run time, and what was assumed about them.
///
/// Each symbol has the value that it has in the run at hand. Code that must decide something about a size
/// asks holds() or fixed(), which answer from those values and note the answer as a guard. What was built is
/// valid for all values that satisfy the guards.
class Symbols : public std::enable_shared_from_this<Symbols> {
 public:
  static constexpr int64_t kLargest = (int64_t{1} << 30) - 1;

  /// A new symbol, assumed to be at least `least`.
  Expr add(int64_t value, int64_t least);
  /// The values in the run at hand, by the symbols' identities.
  const std::vector<int64_t>& values() const { return values_; }

  void assume(const Expr& condition);
  /// Whether the guards and the symbols' ranges hold for the first `values.size()` symbols.
  bool admits(std::span<const int64_t> values) const;

 private:
  /// A guard refers to this table, so a copy that does not is kept.
  std::vector<Expr> guards_;
  std::vector<int64_t> values_, least_;
};

/// Decides a condition on sizes, such as `eq(a.dim(1), 1)`.
bool holds(const Expr& condition);

/// A size as a number. This ties the graph to the present value of any symbol in it, so prefer arithmetic on
/// the Expr, and holds().
int64_t fixed(const Expr& size);
std::vector<int64_t> fixed(const Dims& sizes);

/// The value in the run at hand, with no guard: for messages and cost models.
int64_t size_hint(const Expr& size);
std::vector<int64_t> size_hint(const Dims& sizes);

/// The value of an expression of symbols alone.
int64_t evaluate_size(const Expr& size, std::span<const int64_t> symbols);

}  // namespace gingham::ir
