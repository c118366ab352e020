#pragma once

#include "ir/cost.h"
#include "ir/index/symbols.h"
#include "ir/print.h"
#include "ir/transforms/rewrite.h"

namespace gingham::codegen {

using namespace ir;

/// Fused work over one space of independent points. At each point the reductions run in order, and then the
/// stores.
struct Stage {
  struct Reduction {
    Reducer reducer;
    Axes axes;
    State term;
    /// Scalars that stand for the final state in later reductions and in the stores.
    Values results;

    State result() const;
  };

  /// target[index] = value, for each point of `inner`. An index outside the target is skipped.
  struct Store {
    Value target;
    Dims index;
    Expr value;
    Axes inner;
    /// The store is skipped where this is false.
    Expr mask = true;
  };

  /// A value whose magnitude the kernel reports at each point; see range_check.h.
  struct RangeChecked {
    int range_check;
    Expr value;
  };

  Axes axes;
  std::vector<Reduction> reductions;
  std::vector<Store> stores;
  /// The stores read their own target, so each runs exactly once, its inner points in order.
  bool ordered = false;
  /// The axes are in the order that suits the stage, whatever the layouts of its tensors.
  bool keeps_order = false;
  /// The model may depend on which of its sums are zero, whole or equal; see exact_sums.h.
  bool exact = false;
  std::optional<RangeChecked> range_checked;
  /// The model's layers that it came from.
  std::vector<std::string> origins;

  /// The terms of the reductions and the values of the stores.
  std::vector<Expr> expressions() const;
  /// The distinct loads of tensors, in the stores' indices too.
  std::vector<Expr> loads() const;
  /// Whether some store has inner axes.
  bool stores_rows() const;
  void rewrite(Rewriter rewriter);
  /// Removes the axes of extent 1.
  void drop_single_axes();
};

Stage::Reduction make_reduction(Reducer reducer, Axes axes, State term);

/// Whether each step of a reduction rounds to float32 or less, so that its error grows with its length.
inline bool loses_digits(std::optional<Reducer> reducer, DType term) {
  return reducer == Reducer::Sum && is_float(term) && bits(term) <= 32;
}

/// Appends the names that `origins` lacks.
void add_origins(std::vector<std::string>& origins, const std::vector<std::string>& more);

/// Substitutes values for axes and for the results of reductions.
Rewriter binding(const Axes& axes, const Dims& values, const std::unordered_map<Value, Expr>& results);

/// An intermediate tensor between stages, which corresponds to no node of the graph.
Value temporary(DType dtype, Dims shape);

/// The stage that stores `element` at each point of `axes` into a new temporary of their shape.
Stage copy_stage(const Axes& axes, const Expr& element);

/// How many elements a tensor or some axes have in the run at hand.
inline int64_t count_hint(const Value& value) { return size_hint(product(value.shape())); }
inline int64_t count_hint(const Axes& axes) { return size_hint(points(axes)); }

/// Converts a count for the arithmetic of the cost models.
inline double real(int64_t count) { return static_cast<double>(count); }

std::string to_string(const Stage& stage, Printer& printer);

/// Throws an InternalError if a reduction's result is used before it is ready, or an inner axis out of place.
void verify(const Stage& stage);

}  // namespace gingham::codegen
