#pragma once

#include <gingham/report.h>

#include "codegen/algorithms/attention.h"
#include "codegen/lower/kernel_builder.h"

namespace gingham::codegen {

/// Attention as one GPU kernel. A thread has four queries, and keeps their scores and sums in registers.
struct GpuAttention {
  AttentionFormula formula;
  /// The stage whose stores it ends with.
  Stage mixing;
  /// Threads along the queries, and along the keys or the features.
  int64_t down = 0, across = 0;
  /// How many keys of a slice, and how many features, each thread has; multiples of 4.
  int64_t keys = 0, features = 0;
};

/// Gives nothing if no tile fits the device.
std::optional<GpuAttention> tile_attention(const AttentionFormula& formula, const Stage& mixing,
                                           const Target& target);

BoundKernel lower_attention(GpuAttention attention, const Context& context);
KernelReport describe(const GpuAttention& attention);

}  // namespace gingham::codegen
