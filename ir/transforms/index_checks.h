#pragma once

#include "ir/graph.h"

namespace gingham::ir {

/// Indices saturate here; see cast(). No axis is this long, and a check with this size is one of
/// narrow_integers.h.
constexpr int64_t kLargestIndex = int64_t{1} << 30;

/// A graph whose IndexChecks have become ordinary nodes. If any of them can fail, the graph has one more
/// output, a vector with a result for each.
///
/// An index does not fail where a select on the model's data discards everything that it affects, as in
/// `Where(ids < size, Gather(table, ids), 0)`.
struct CheckedGraph {
  struct Site {
    std::string layer;
    Expr size;
  };

  Graph graph;
  /// In the order of the results.
  std::vector<Site> sites;
};

CheckedGraph lower_index_checks(const Graph& graph);

/// Throws an Error that names the layer, the index and the size if a check has failed.
void require_indices_in_range(std::span<const CheckedGraph::Site> sites, const Tensor& verdicts,
                              std::span<const int64_t> symbols);

}  // namespace gingham::ir
