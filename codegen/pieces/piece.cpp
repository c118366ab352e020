#include "codegen/pieces/piece.h"

#include <algorithm>
#include <map>

#include "codegen/pieces/tile_writer.h"
#include "codegen/stage.h"
#include "ir/build.h"

namespace gingham::codegen {
namespace {

/// By tensor, the dimensions that some step reads beyond.
std::map<int, std::vector<size_t>> padded_dimensions(const Outline& outline, Stretch stretch) {
  std::map<int, std::vector<size_t>> padded;
  for (int place = stretch.begin; place < stretch.end; ++place) {
    for (const Outline::Read& read : outline.steps()[place].reads) {
      for (size_t i = 0; i < read.leaves.size(); ++i) {
        if (read.leaves[i] && std::ranges::count(padded[read.tensor], i) == 0)
          padded[read.tensor].push_back(i);
      }
    }
  }
  return padded;
}

void write_steps(const Outline& outline, Stretch stretch, const Outline::Boxes& boxes, TileWriter& writer) {
  const auto padded = padded_dimensions(outline, stretch);
  for (int place = stretch.begin; place < stretch.end; ++place) {
    const Outline::Step& step = outline.steps()[place];
    const Value& first = outline.tensors()[step.results[0]].value;
    if (step.rows) {
      writer.write_control(results(first.shared_node()), *step.rows, boxes.spans.at(place));
    } else {
      writer.write(first, boxes.held.at(step.results[0]));
    }
    // What a reader takes for padding must be zero, though the tile goes on past the tensor's edge.
    for (const int result : step.results) {
      if (!padded.contains(result)) continue;
      const Value& whole = outline.tensors()[result].value;
      writer.set(whole, writer.padded(whole, boxes.held.at(result), padded.at(result)),
                 boxes.held.at(result));
    }
  }
}

}  // namespace

Piece make_piece(const Outline& outline, const Tiled& tiled) {
  const Outline::Boxes boxes = outline.boxes(tiled);
  const bool single = tile_count(boxes.counts) == 1;
  const Value number = input("", {DType::Int32, {boxes.counts.size()}});
  TileWriter writer(boxes.counts, number);
  Piece piece{.passage = {boxes.counts}};
  ValueMap sources;
  for (const auto& [tensor, box] : std::map(boxes.held.begin(), boxes.held.end())) {
    if (!outline.is_source(tensor, box, tiled.stretch)) continue;
    const Value& whole = outline.tensors()[tensor].value;
    sources[whole] = input("", {whole.dtype(), single ? whole.shape() : sizes_of(box)});
    writer.set(whole, piece.graph.inputs.emplace_back(sources[whole]), box);
    piece.passage.inputs.push_back({tensor, box});
  }
  if (!single) {
    piece.graph.inputs.push_back(number);
    write_steps(outline, tiled.stretch, boxes, writer);
  }
  Values& outputs = piece.graph.outputs;
  for (const int result : outline.results(tiled.stretch)) {
    const Value& whole = outline.tensors()[result].value;
    outputs.push_back(single ? whole : writer.part(whole, boxes.delivered.at(result)));
    piece.passage.outputs.push_back({result, boxes.delivered.at(result)});
  }
  if (single) outputs = rewrite_graph(outputs, {}, sources);
  return piece;
}

}  // namespace gingham::codegen
