#pragma once

#include "codegen/lower/kernel_builder.h"

namespace gingham::codegen {

/// Merges the states of `count` threads that are `stride` apart, both powers of two, and gives each of them
/// the same result. It shuffles within a subgroup where the device can, and otherwise uses local memory.
State reduce_across_threads(KernelBuilder& builder, Reducer reducer, State state, int64_t lanes,
                            int64_t count, int64_t stride);

}  // namespace gingham::codegen
