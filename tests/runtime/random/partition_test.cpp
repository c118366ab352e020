// The cutting of graphs into tiles, with no device.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "codegen/partition/partition.h"
#include "codegen/partition/search.h"
#include "graph.h"
#include "ir/build.h"
#include "ir/reference.h"
#include "runtime/execute/crop.h"

namespace gingham::runtime {
namespace {

/// Runs each tile of a piece through the reference evaluator.
void evaluate_tiles(const codegen::TileGraph& tile_graph, const codegen::Tiled& tiled,
                    std::map<int, Tensor>& tensors) {
  const auto [graph, transfers] = make_partition(tile_graph, tiled);
  ir::verify(graph);
  TensorPool pool;
  const ir::Dims counts(transfers.counts.begin(), transfers.counts.end());
  for (int64_t number = 0; number < codegen::tile_count(transfers.counts); ++number) {
    const Shape at = ir::size_hint(ir::unflatten_index(number, counts));
    std::vector<Tensor> inputs;
    for (const auto& [tensor, box] : transfers.inputs) {
      const auto* constant = tile_graph.tensors()[tensor].value.as<ir::Constant>();
      inputs.push_back(
          crop(constant ? constant->tensor : tensors.at(tensor), box, {at[0], at[1], at[2]}, pool));
    }
    if (inputs.size() < graph.inputs.size()) inputs.push_back(Tensor({3}, at).cast(DType::Int32));
    const std::vector<Tensor> parts = ir::evaluate(graph, inputs);
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto& [tensor, box] = transfers.outputs[i];
      tensors.try_emplace(tensor, parts[i].dtype(), tile_graph.tensors()[tensor].shape);
      paste(tensors.at(tensor), box, {at[0], at[1], at[2]}, parts[i]);
    }
  }
}

TEST(Pieces, AnyTilesOfRandomGraphsAddUpToTheWhole) {
  for (const unsigned seed : random_seeds(0, 40)) {
    const RandomGraph random(seed, true);
    SCOPED_TRACE("seed " + std::to_string(seed) + ", " + random.story());
    Dice dice(~seed);
    const std::vector<Tensor>& inputs = random.runs()[0];
    ir::Trace trace(inputs);
    const ir::Graph graph = trace.graph(random(trace));
    const codegen::TileGraph tile_graph(graph, {});
    std::map<int, Tensor> tensors{{0, inputs[0]}, {1, inputs[1]}};
    const auto steps = static_cast<int>(tile_graph.steps().size());
    for (int begin = 0, end = 0; begin < steps; begin = end) {
      end = std::min(steps, begin + 1 + dice.below(12));
      codegen::Tiled tiled = untiled(tile_graph, {begin, end});
      const bool whole = std::any_of(tile_graph.steps().begin() + begin, tile_graph.steps().begin() + end,
                                     [](const auto& step) { return step.calls_host; });
      for (int cuts = 0; cuts < 2 && !whole && !tiled.tile.empty(); ++cuts) {
        int64_t& size = tiled.tile[dice.below(std::ssize(tiled.tile))];
        size = size / (2 + dice.below(3)) + 1;
      }
      evaluate_tiles(tile_graph, tiled, tensors);
    }
    const std::vector<Tensor> want = ir::evaluate(graph, inputs);
    for (size_t i = 0; i < want.size(); ++i) {
      const ir::Value& output = tile_graph.graph().outputs[i];
      const auto* constant = output.as<ir::Constant>();
      EXPECT_LT(scaled_error(constant ? constant->tensor : tensors.at(tile_graph.number(output)), want[i]),
                tolerance(random.real()));
    }
  }
}

}  // namespace
}  // namespace gingham::runtime
