#pragma once

#include <map>

#include "frontend/tile/syntax.h"

// A contraction ranges over all integers that keep its indices in range. This turns that into loops.

namespace gingham::frontend::tile {

/// (the sum of coefficient * index + constant) / denominator. It has a value only where the division is
/// exact.
struct Affine {
  /// By the indices' numbers.
  std::map<int, int64_t> coefficients;
  ir::Expr constant;
  int64_t denominator = 1;
};

/// `0 <= index < size`.
struct Bound {
  Affine index;
  ir::Expr size;
};

struct Domain {
  /// The result's axes, and the ones to reduce over.
  ir::Axes kept, reduced;
  /// Each index in terms of those axes.
  ir::Dims indices;
  /// How many values each index takes at most.
  ir::Dims counts;
  /// Whether a point of the axes stands for integer indices that lead to its element of the result.
  ir::Expr reaches = true;

  ir::Expr value(const Affine& affine) const;
  ir::Expr is_whole(const Affine& affine) const;
  ir::Expr satisfies(const Bound& bound) const;
};

/// `results` are the result's indices and sizes. Every point that satisfies all bounds is in the domain once;
/// it may hold others too. Throws if an index has no bounds.
Domain solve(const Terms& indices, const std::vector<Bound>& results, const std::vector<Bound>& others);

}  // namespace gingham::frontend::tile
