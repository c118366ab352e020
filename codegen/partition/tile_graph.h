#pragma once

#include <unordered_map>

#include "codegen/affine_bounds.h"
#include "codegen/memory/storage.h"
#include "codegen/partition/box.h"
#include "codegen/partition/parallel_axes.h"

namespace gingham::codegen {

/// The steps [begin, end) of a TileGraph.
struct StepRange {
  int begin = 0, end = 0;
};

/// A range of steps, computed one tile at a time.
struct Tiled {
  StepRange range;
  /// The size of a tile of the range's largest result. At most three of its dimensions are cut.
  Shape tile;
};

/// Bounds inference for tiling a graph. It keeps only the order of the nodes (its steps) and affine bounds on
/// where each reads the others. From a tile of a result it derives the tile of every earlier tensor, halo
/// included, quickly enough for a search.
class TileGraph {
 public:
  struct Entry {
    ir::Value value;
    Shape shape;
    /// The step that makes it, or -1; and the last that reads it, or the number of steps for an output.
    int made = -1, last_read = -1;
    /// Weights, and what follows from them alone, are made by no step. Only a large Constant is ever sliced.
    bool weights = false, sliceable = false;
    /// The size of an element as kernels pass it on, and as the host writes or reads it.
    double bytes = 0, outer_bytes = 0;
    /// For each dimension, a number that it shares with the dimensions that it maps to one to one. All batch
    /// axes have the same, for example.
    std::vector<int> dim_classes;
  };

  struct Read {
    int tensor;
    /// The bounds on the index into each dimension, in terms of the step's axes.
    std::vector<AffineBounds> indices;
    /// Whether that index can lie outside the tensor, where it must read zero.
    std::vector<bool> out_of_bounds;
  };

  struct Step {
    std::vector<int> results;
    std::vector<Read> reads;
    /// Null for a loop, a scatter and the like.
    const ir::Compute* formula = nullptr;
    /// For a loop or a branch, whose axes are these. Any other step has those of its result.
    std::shared_ptr<const ParallelAxes> parallel;
    /// The axis of a scan or a sort, which cannot be cut.
    std::optional<int> whole_axis;
    /// A function on the host sees whole tensors, and once.
    bool calls_host = false;
    /// For each element of its results: operations, and bytes that it needs only while it runs.
    double work = 0, scratch = 0;
  };

  struct Boxes {
    PerGridAxis counts{1, 1, 1};
    /// By tensor: the box that a tile needs, and for a result the box that this tile writes to the whole
    /// tensor.
    std::unordered_map<int, Box> required, owned;
    /// By step, for loops and branches: what a tile takes of each axis.
    std::unordered_map<int, Box> spans;
  };

  struct Estimate {
    /// Bytes of device memory, at most and on average over the steps.
    double peak = 0, mean = 0;
    /// In operations. Transfers and launches are converted to that unit.
    double cost = 0;
  };

  TileGraph(const ir::Graph& graph, const Storage& storage);

  /// Equal to the one given, with views and large derived weights written out in their readers.
  const ir::Graph& graph() const { return graph_; }
  const std::vector<Entry>& tensors() const { return tensors_; }
  const std::vector<Step>& steps() const { return steps_; }
  int number(const ir::Value& value) const { return numbers_.at(value); }

  /// The tensors that a range makes for later steps or as outputs, the largest first.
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
  void propagate_dim_classes(const Step& step);
  Box owned_box(int result, int largest, const Shape& tile) const;
  /// Widens the tiles of a step's results to those that it can make, and gives the spans of its axes.
  const Box& widen_results(int place, Boxes& boxes) const;

  ir::Graph graph_;
  std::vector<Entry> tensors_;
  std::vector<Step> steps_;
  std::unordered_map<ir::Value, int> numbers_;
  int dim_class_count_ = 0;
};

}  // namespace gingham::codegen
