#pragma once

#include "ir/expr.h"

namespace gingham::ir {

/// An Index as constant + Σ coefficient · atom. An atom is anything but a sum: a variable, a symbol, a floor
/// division, a remainder, a minimum, a loaded index, or a product of atoms.
struct Linear {
  struct Term {
    Expr atom;
    int64_t coefficient;
  };

  Linear() = default;
  explicit Linear(const Expr& index);

  /// Adds factor · index, keeping the terms sorted and merged.
  Linear& add(const Expr& index, int64_t factor = 1);
  int64_t coefficient(const Expr& atom) const;
  /// The sum in its simplest form.
  Expr expr() const;

  int64_t constant = 0;
  std::vector<Term> terms;
};

/// The simplest form of an operation on Index operands, if the algebra has one.
std::optional<Expr> apply_to_indices(Op op, const Expr& a, const Expr& b);

/// Whether `index` is known to be a multiple of `factor`.
bool divisible(const Expr& index, int64_t factor);

/// The bounds that follow from a node's operands.
Range derive_range(const ExprNode& node);

/// An upper or a lower bound in terms of symbols alone.
Expr bound(const Expr& x, bool upper);

/// Whether `index < 0` can be shown for all values of its variables and symbols.
bool provably_negative(const Expr& index);

}  // namespace gingham::ir
