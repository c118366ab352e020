#pragma once

#include <chrono>

#include "codegen/compile.h"

namespace gingham::runtime {

/// codegen::compile() through the cache on disk. An entry is for one build of Gingham, one graph with its
/// weights, one target and one set of options. It has the kernels' text and the recipes for packed weights,
/// but no weights.
///
/// Programs that take less than `worth_keeping` to make are not stored, and neither are those with sizes that
/// change or with host functions.
codegen::Program compile_cached(const ir::Graph& graph, const ir::Target& target,
                                const codegen::Options& options,
                                std::chrono::milliseconds worth_keeping = std::chrono::milliseconds(20));

}  // namespace gingham::runtime
