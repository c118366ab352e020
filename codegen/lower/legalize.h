#pragma once

#include "codegen/memory/buffers.h"

namespace gingham::codegen {

/// Rewrites an expression into types and operations that mean the same on every device: narrow types are
/// computed in 32 bits, integer division floors and never traps, min and max keep NaN, and elementary
/// functions become arithmetic. `leaf` gives what each Load, Symbol and Variable becomes.
Rewriter legalization(const Target& target, std::function<Expr(const Expr&, Rewriter&)> leaf);

}  // namespace gingham::codegen
