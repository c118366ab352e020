#pragma once

#include <algorithm>
#include <unordered_set>

#include "ir/graph.h"
#include "ir/target.h"

namespace gingham::codegen {

/// How many different ones the loads read.
inline size_t count_tensors(const std::vector<ir::Expr>& loads) {
  std::unordered_set<ir::Value> tensors;
  for (const ir::Expr& load : loads) tensors.insert(loaded(load));
  return tensors.size();
}

/// The most tensors that a kernel should have. Some bindings are kept back for tensors that need several.
inline size_t binding_budget(const ir::Target& target) {
  return std::clamp(target.limits.bindings * 3 / 4, 4, 24);
}

}  // namespace gingham::codegen
