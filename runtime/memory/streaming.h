#pragma once

#include <algorithm>

#include "runtime/memory/weights.h"

namespace gingham::runtime {

/// The device memory that programs need if they take turns, at the sizes of the run at hand.
struct Footprint {
  int64_t weights = 0, arena = 0;

  int64_t total() const { return weights + arena; }
  void add(const Footprint& other) { *this = {weights + other.weights, std::max(arena, other.arena)}; }
};

/// Leaves out the weights that are on the device already.
Footprint footprint(const codegen::Program& program, const ir::Limits& limits, const Weights& present);

/// A program, and how often it runs in one run of the model.
struct Repeated {
  codegen::Program* program;
  int64_t times = 1;
};

/// Keeps the weights that are read most often, at most `most_kept` bytes of them, and streams the others, so
/// that the programs fit into `room` together. If they cannot, it says false, and all weights are streamed.
bool stream_to_fit(std::span<const Repeated> programs, int64_t room, int64_t most_kept,
                   const ir::Limits& limits, const Weights& present);

}  // namespace gingham::runtime
