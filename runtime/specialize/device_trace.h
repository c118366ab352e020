#pragma once

#include "ir/trace.h"
#include "runtime/specialize/compile_context.h"
#include "runtime/specialize/specialization.h"

namespace gingham::runtime {

struct Traced {
  Specialization specialization;
  /// What each graph break gave in this run, so that its host function need not be called again.
  std::vector<std::vector<Operand>> answers;
};

/// Lowers a model for these inputs and compiles it. Where the model asks what a tensor holds, the device
/// computes it, and the specialization gets a graph break.
Traced trace_on_device(CompileContext& context, const ir::Lowering& lowering, const Call& call);

/// What a call's first guard looks at: the types and shapes of its inputs, and its aliases.
GuardKey guard_key_of(const Call& call);

}  // namespace gingham::runtime
