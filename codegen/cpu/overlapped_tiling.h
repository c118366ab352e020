#pragma once

#include "codegen/algorithms/pipeline.h"

// Stages that each read only nearby rows of the one before can run a band of rows at a time, in a core's
// cache: a depthwise convolution between its pointwise neighbours, or the layers of a perceptron. Rows that
// two bands both need are computed twice.

namespace gingham::codegen {

/// A band is one point of the last stage's first `axis` axes, and `rows` points of the next.
struct Banding {
  size_t axis = 0;
  int64_t rows = 0;
  /// The cycles that it should save.
  double gain = 0;
};

/// The best way to band some stages, each of which is the only reader of the one before. Its gain is 0 if
/// none pays.
Banding choose_bands(std::span<const Stage* const> stages, const Context& context);

Pipeline in_bands(std::vector<Stage> stages, const Banding& banding, const Context& context);

}  // namespace gingham::codegen
