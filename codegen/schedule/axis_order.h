#pragma once

#include "codegen/contraction.h"
#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// Splits an axis that is divided by a factor of its extent, as reshapes leave it, into quotient and
/// remainder, so that the loops over it need no division.
void split_divided_axes(Stage& stage);

/// The load of the largest tensor that is not a constant.
std::optional<Expr> main_load(const Stage& stage, const Context& context);
inline std::optional<Expr> main_load(const Expr& expr, const Context& context) {
  return main_load(copy_stage({}, expr), context);
}

/// Sorts axes so that the last one moves least in `offset`. One that does not move it stays behind its
/// predecessor.
void sort_by_stride(Axes& axes, const Expr& offset);

/// Orders all of a stage's axes as the memory of its main load runs.
void follow_loads(Stage& stage, const Context& context);

/// Whether the stage's main load runs along its reduced axes rather than along its own.
bool reduces_along_memory(const Stage& stage, const Context& context);

/// Orders a contraction's depth as the memory of its left operand runs.
void order_depth(Contraction& contraction, const Context& context);

/// Everything in `exprs` that a kernel computes from axes: the offsets and bounds of loads, and other
/// indices.
std::vector<Expr> index_work(const std::vector<Expr>& exprs, Layouts& layouts);
std::vector<Expr> index_work(const Stage& stage, Layouts& layouts);

/// Groups neighbouring axes that one counter can run over without a division in `indices`.
std::vector<Axes> contiguous_runs(const Axes& axes, const std::vector<Expr>& indices);

/// Whether each load of `expr` moves by one element, or not at all, from lane to lane of vectors along `run`.
bool loads_whole_vectors(const Expr& expr, const Axes& run, int64_t width, Layouts& layouts);

}  // namespace gingham::codegen
