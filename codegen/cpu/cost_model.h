#pragma once

#include "codegen/stage.h"
#include "ir/target.h"

// What the cost models of CPUs share. Their constants are estimates: they follow the sizes and rates of
// current x86 cores, and were adjusted while timing the benchmark models on AMD's Zen through PoCL. No
// program fits them.

namespace gingham::codegen {

/// Whether a work-item has a core to itself, with its caches and whole vectors. A Vulkan driver on a CPU runs
/// work-items as the lanes of a vector instead.
inline bool is_native_cpu(const Target& target) {
  return target.family.cpu && target.language == Language::OpenCL && target.limits.loop_iterations == 0;
}

/// How long a CPU takes for that many work-groups, as a multiple of the time of one.
double cpu_turns(int64_t groups, const Family& family);

/// The widest vector that fits a run of axes. A symbolic size is taken to be long.
int64_t vector_width(const Axes& run, const Target& target);

/// The tile of at most `most` elements that wastes least on `size`, larger ones being better.
int64_t even_tile(int64_t size, int64_t most);

}  // namespace gingham::codegen
