#include "codegen/partition/partition.h"

#include <map>

#include "codegen/partition/tile_writer.h"
#include "codegen/stage.h"
#include "ir/build.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

/// By tensor, the dimensions that some step reads beyond.
std::map<int, std::vector<size_t>> padded_dimensions(const TileGraph& tile_graph, StepRange range) {
  std::map<int, std::vector<size_t>> padded;
  for (int place = range.begin; place < range.end; ++place) {
    for (const TileGraph::Read& read : tile_graph.steps()[place].reads) {
      for (size_t i = 0; i < read.out_of_bounds.size(); ++i) {
        if (read.out_of_bounds[i]) append_unique(padded[read.tensor], i);
      }
    }
  }
  return padded;
}

void write_steps(const TileGraph& tile_graph, StepRange range, const TileGraph::Boxes& boxes,
                 TileWriter& writer) {
  const auto padded = padded_dimensions(tile_graph, range);
  for (int place = range.begin; place < range.end; ++place) {
    const TileGraph::Step& step = tile_graph.steps()[place];
    const Value& first = tile_graph.tensors()[step.results[0]].value;
    if (step.parallel) {
      writer.write_control(results(first.shared_node()), *step.parallel, boxes.spans.at(place));
    } else {
      writer.write(first, boxes.required.at(step.results[0]));
    }
    // What a reader takes for padding must be zero, though the tile goes on past the tensor's edge.
    for (const int result : step.results) {
      if (!padded.contains(result)) continue;
      const Value& whole = tile_graph.tensors()[result].value;
      writer.set(whole, writer.padded(whole, boxes.required.at(result), padded.at(result)),
                 boxes.required.at(result));
    }
  }
}

}  // namespace

Partition make_partition(const TileGraph& tile_graph, const Tiled& tiled) {
  const TileGraph::Boxes boxes = tile_graph.boxes(tiled);
  const bool single = tile_count(boxes.counts) == 1;
  const Value number = input("", {DType::Int32, {boxes.counts.size()}});
  TileWriter writer(boxes.counts, number);
  Partition partition{.transfers = {boxes.counts}};
  ValueMap sources;
  for (const auto& [tensor, box] : std::map(boxes.required.begin(), boxes.required.end())) {
    if (!tile_graph.is_source(tensor, box, tiled.range)) continue;
    const Value& whole = tile_graph.tensors()[tensor].value;
    sources[whole] = input("", {whole.dtype(), single ? whole.shape() : sizes_of(box)});
    writer.set(whole, partition.graph.inputs.emplace_back(sources[whole]), box);
    partition.transfers.inputs.push_back({tensor, box});
  }
  if (!single) {
    partition.graph.inputs.push_back(number);
    write_steps(tile_graph, tiled.range, boxes, writer);
  }
  Values& outputs = partition.graph.outputs;
  for (const int result : tile_graph.results(tiled.range)) {
    const Value& whole = tile_graph.tensors()[result].value;
    outputs.push_back(single ? whole : writer.part(whole, boxes.owned.at(result)));
    partition.transfers.outputs.push_back({result, boxes.owned.at(result)});
  }
  if (single) outputs = rewrite_graph(outputs, {}, sources);
  return partition;
}

}  // namespace gingham::codegen
