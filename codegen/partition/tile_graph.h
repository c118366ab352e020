#pragma once

#include <unordered_map>

#include "codegen/affine_bounds.h"
#include "codegen/memory/storage.h"
#include "codegen/partition/box.h"
#include "codegen/partition/parallel_axes.h"

namespace gingham::codegen {

/// The steps [begin, end) of an outline.
struct StepRange {
  int begin = 0, end = 0;
};

/// A stretch, computed one tile at a time.
struct Tiled {
  StepRange range;
  /// The size of a tile of the stretch's largest result. At most three of its dimensions are cut.
  Shape tile;
};

/// A graph reduced to numbers: the order of its nodes, and where each reads the others. From a tile of a
/// result it derives the tile of every tensor before it, halo included, quickly enough for a search.
class TileGraph {
 public:
  struct Entry {
    ir::Value value;
    Shape shape;
    /// The step that makes it, or -1; and the last that reads it, or the number of steps for an output.
    int made = -1, last_read = -1;
    /// Weights, and what follows from them alone, are made by no step. Only a large Constant is ever sliced.
    bool weights = false, sliceable = false;
    /// Of an element between two kernels, and of one that the host writes or reads.
    double bytes = 0, outer_bytes = 0;
    /// For each dimension, a number that it shares with those that it was handed on from, as a batch is.
    std::vector<int> lineage;
  };

  struct Read {
    int tensor;
    /// For each dimension, by the step's axes.
    std::vector<AffineBounds> indices;
    /// Whether that index can lie outside the tensor, where it must read zero.
    std::vector<bool> leaves;
  };

  struct Step {
    std::vector<int> results;
    std::vector<Read> reads;
    /// Null for a loop, a scatter and the like.
    const ir::Compute* formula = nullptr;
    /// For a loop or a branch, whose axes are these. Any other step has those of its result.
    std::shared_ptr<const ParallelAxes> rows;
    /// What a scan or a sort runs along.
    std::optional<int> whole_axis;
    /// A function on the host sees whole tensors, and once.
    bool calls_host = false;
    /// For each element of its results: operations, and bytes that it needs only while it runs.
    double work = 0, scratch = 0;
  };

  struct Boxes {
    PerGridAxis counts{1, 1, 1};
    /// By tensor: what a tile holds of it, and for a result the part that is this tile's to deliver.
    std::unordered_map<int, Box> held, delivered;
    /// By step, for those that have Rows: what a tile takes of each axis.
    std::unordered_map<int, Box> spans;
  };

  struct Estimate {
    /// Bytes of device memory, at most and on average over the steps.
    double peak = 0, mean = 0;
    /// In operations, with transfers and launches at their worth.
    double cost = 0;
  };

  TileGraph(const ir::Graph& graph, const Storage& storage);

  /// Equal to the one given, with views and large derived weights written out in their readers.
  const ir::Graph& graph() const { return graph_; }
  const std::vector<Entry>& tensors() const { return tensors_; }
  const std::vector<Step>& steps() const { return steps_; }
  int number(const ir::Value& value) const { return numbers_.at(value); }

  /// What a stretch makes for later steps or as outputs, the largest first.
  std::vector<int> results(StepRange range) const;
  Boxes boxes(const Tiled& tiled) const;
  /// Whether a tile gets this box of a tensor from the host.
  bool is_source(int tensor, const Box& box, StepRange range) const;
  /// With `streaming`, weights take memory while a step reads them, and otherwise they are not counted.
  Estimate estimate(const Tiled& tiled, bool streaming) const;

 private:
  int add(const ir::Value& value, const Storage& storage);
  void add_step(const ir::Values& results, const Storage& storage);
  void add_reads(Step& step, const ir::Expr& expr, const ir::Axes& axes) const;
  /// An operand whose dimensions lie along these of the step's `count` axes, or are needed whole.
  void add_read(Step& step, const ir::Value& operand, const std::vector<int>& axes, size_t count) const;
  void trace_lineage(const Step& step);
  Box delivered_box(int result, int largest, const Shape& tile) const;
  /// Widens the tiles of a step's results to those that it can make, and gives the spans of its axes.
  const Box& settle(int place, Boxes& boxes) const;

  ir::Graph graph_;
  std::vector<Entry> tensors_;
  std::vector<Step> steps_;
  std::unordered_map<ir::Value, int> numbers_;
  int lineages_ = 0;
};

}  // namespace gingham::codegen
