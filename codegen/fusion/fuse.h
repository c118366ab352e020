#pragma once

#include "codegen/constants.h"
#include "ir/target.h"

namespace gingham::codegen {

/// A Loop, an If or a Host node, with tensors in memory for its operands.
struct Control {
  std::shared_ptr<const Node> node;
  Values operands;
};

/// A tensor that lives in a box of a larger one, as each part of a concatenation does.
struct Placement {
  Value whole;
  Dims origin;
};

struct Fused {
  std::vector<std::variant<Stage, Control>> steps;
  std::unordered_map<Value, Placement> placements;
  /// The tensor that each output is stored in. Stages write them, and no two are the same; so it is with a
  /// loop's initial values.
  Values outputs;
};

/// Groups a graph, whose views are inlined, into stages. Without `merge`, each node is a stage of its own.
Fused fuse(const Values& outputs, const Constants& constants, const Target& target, bool merge);

}  // namespace gingham::codegen
