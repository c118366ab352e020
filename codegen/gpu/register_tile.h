#pragma once

#include "codegen/contraction.h"
#include "codegen/lower/kernel_builder.h"

// A GPU thread's sums, which are registers of four neighbouring columns each.

namespace gingham::codegen {

/// One lane of a register.
Expr lane_of(const Expr& vector, int64_t lanes, int64_t lane);

/// Adds the product of each lane of `lefts` with each of `rights` to the sums, in row-major order.
void add_outer_product(KernelBuilder& builder, const std::vector<Expr>& lefts, int64_t lanes,
                       const std::vector<Expr>& rights, const std::vector<Expr>& sums);

/// Four finished sums, and where they start among all of a contraction's rows and columns.
struct FourSums {
  Expr row, column, value;
  Expr exists = true;
};

/// Runs a stage's stores on the sums that lie within its axes, classed as `axes` has them.
void store_sums(KernelBuilder& builder, const Stage& stage, const Contraction& axes, const Dims& batch,
                const std::vector<FourSums>& sums);

}  // namespace gingham::codegen
