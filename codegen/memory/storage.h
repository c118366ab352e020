#pragma once

#include <gingham/dtype.h>

#include <set>
#include <string>

namespace gingham::codegen {

/// How a program keeps its floats in memory. Kernels compute and accumulate in 32 bits whatever this says.
struct Storage {
  /// For weights and activations: Float32, Float16 or BFloat16.
  DType floats = DType::Float32;
  /// The layers whose results, and those whose weights, keep 32 bits all the same.
  std::set<std::string> wide_results, wide_weights;
  bool all_results_wide = false;
  /// The layers that have met values which Winograd's algorithm would spread over their neighbours.
  std::set<std::string> direct_sums;
  /// Memory is short, so weights may not grow for the sake of speed.
  bool compact = false;

  /// Whether an algorithm may hold combinations of weights. They are larger, and amplify their rounding.
  bool may_transform_weights() const { return floats == DType::Float32 && !compact; }
};

}  // namespace gingham::codegen
