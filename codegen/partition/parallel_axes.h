#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace gingham::codegen {

/// The axes along which a loop or a branch treats rows independently, as a recurrent layer does its batch.
/// Some rows of its results follow from the same rows of its operands, by the same body at a smaller size.
class ParallelAxes {
 public:
  static constexpr int kNone = -1;

  explicit ParallelAxes(const ir::Values& results);

  /// The extent of each such axis.
  const Shape& sizes() const { return sizes_; }
  /// The axis of each dimension, or kNone, for a result of the node or any tensor in its bodies.
  std::vector<int> axes_of(const ir::Value& value) const;
  /// False for weights, and what follows from them alone.
  bool varies(const ir::Value& value) const { return axes_.contains(value); }

 private:
  Shape sizes_;
  std::unordered_map<ir::Value, std::vector<int>> axes_;
};

/// The graphs that a node runs: a loop's body, or the two of a branch.
std::vector<const ir::Graph*> bodies_of(const ir::Node& node);

/// The axis that a scan or a sort runs along. Absent for any other node.
std::optional<int> serial_axis(const ir::Value& value);

/// The inputs of the bodies that receive this operand of a loop or a branch. A branch's condition has none.
ir::Values parameters_for(const ir::Node& node, size_t operand);

/// For each dimension of a scatter's result, the axis of the updates that indexes it one to one, or else a
/// fresh axis.
ir::Axes aligned_axes(const ir::Scatter& scatter, const ir::Dims& shape);

}  // namespace gingham::codegen
