#pragma once

#include "ir/graph.h"

namespace gingham::codegen {

/// Where a tensor has the rows of a batch: position p along `dim` belongs to the row p / stride % rows. So a
/// reshape may merge the batch with the axes on either side of it.
struct RowPlace {
  int dim = 0;
  int64_t stride = 1;

  bool operator==(const RowPlace&) const = default;
};

struct Batch {
  /// If this is a symbol, a row's results must also not depend on its position or on the number of rows.
  ir::Expr rows;
  /// The Input nodes whose first axis is the batch.
  ir::Values inputs;
  /// The Input nodes that random numbers are drawn from. Any row may as well get another's numbers.
  ir::Values counters;
};

/// Finds the batch axis of each output, or nothing for an output that does not depend on the batch. Throws an
/// Error that names a layer unless each row of the outputs can be shown to follow from the same row of the
/// inputs alone.
std::vector<std::optional<RowPlace>> follow_rows(const ir::Values& outputs, const Batch& batch);

}  // namespace gingham::codegen
