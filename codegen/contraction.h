#pragma once

#include "codegen/constants.h"
#include "ir/target.h"

namespace gingham::codegen {

/// A sum of products seen as a batched matrix product. Axes are classed by which factors use them, so a
/// user's own contraction is tiled like a built-in one.
struct Contraction {
  Axes batch, rows, columns, depth;
  /// `left` uses the rows and `right` the columns, along which kernels are vectorised.
  Expr left, right;
};

/// Whether this sums products of two tensors' elements, one of which is reused along some of `axes`.
bool is_contraction(std::optional<Reducer> reducer, const Expr& term, const Axes& axes);
inline bool is_contraction(const Compute& formula) {
  return is_contraction(formula.reducer, formula.body, formula.axes);
}

/// The stage as a contraction, if tiling it as one pays.
std::optional<Contraction> as_contraction(const Stage& stage, const Constants& constants);

/// The order in which results are laid out: as `axes` has them, with the columns moved to the end.
Axes with_columns_last(Axes axes, const Contraction& contraction);

/// Whether the right operand is float32 constants that depend on the contraction's axes alone, in fixed
/// sizes.
bool has_float32_weights(const Contraction& contraction, const Constants& constants);

/// The reduction's term where `condition` holds, and its identity elsewhere. A product stays a product.
State masked_term(const Stage::Reduction& reduction, const Expr& condition);

/// Whether everything that varies along `axis` is at most 32 bits wide, as the lanes of a vector are.
bool can_vectorize(const Stage& stage, const Axis& axis);

}  // namespace gingham::codegen
