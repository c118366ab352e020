#include "codegen/pieces/piece.h"

#include <map>
#include <set>

#include "codegen/stage.h"
#include "ir/build.h"

namespace gingham::codegen {
namespace {

Dims sizes_of(const Box& box) {
  Dims sizes;
  for (const Span& span : box) sizes.emplace_back(span.size);
  return sizes;
}

/// Rebuilds each formula over its tile. An index becomes its distance from the start of the operand's tile,
/// in which the number of the tile cancels wherever the index is linear.
class PieceBuilder {
 public:
  PieceBuilder(const Outline& outline, const Tiled& tiled)
      : outline_(outline),
        stretch_(tiled.stretch),
        boxes_(outline.boxes(tiled)),
        grid_(axes_for({boxes_.counts.begin(), boxes_.counts.end()})),
        number_(input("", {DType::Int32, {grid_.size()}})),
        piece_{.passage = {boxes_.counts}} {}

  Piece build() && {
    const bool single = tile_count(boxes_.counts) == 1;
    for (const auto& [tensor, box] : std::map(boxes_.held.begin(), boxes_.held.end())) {
      if (!outline_.is_source(tensor, box, stretch_)) continue;
      const Value& whole = outline_.tensors()[tensor].value;
      tiles_[whole] = piece_.graph.inputs.emplace_back(
          input("", {whole.dtype(), single ? whole.shape() : sizes_of(box)}));
      piece_.passage.inputs.push_back({tensor, box});
    }
    if (!single) {
      piece_.graph.inputs.push_back(number_);
      find_padded_dimensions();
      for (int place = stretch_.begin; place < stretch_.end; ++place) add_step(outline_.steps()[place]);
    }
    Values& outputs = piece_.graph.outputs;
    for (const int result : outline_.results(stretch_)) {
      outputs.push_back(single ? outline_.tensors()[result].value : delivered(result));
      piece_.passage.outputs.push_back({result, boxes_.delivered.at(result)});
    }
    if (single) outputs = rewrite_graph(outputs, {}, tiles_);
    return std::move(piece_);
  }

 private:
  Expr start_of(const Span& span) const {
    Expr start = span.start;
    for (size_t k = 0; k < grid_.size(); ++k) start = start + grid_[k] * span.steps[k];
    return start;
  }

  /// Where the points of a tile lie in the whole tensor.
  Dims in_whole(const Box& box, const Axes& axes) const {
    Dims index;
    for (size_t i = 0; i < box.size(); ++i) index.push_back(start_of(box[i]) + axes[i]);
    return index;
  }

  Expr read(const Value& whole, Dims index) const {
    const auto tile = tiles_.find(whole);
    if (tile == tiles_.end()) return whole.at(index);
    const Box& box = boxes_.held.at(outline_.number(whole));
    for (size_t i = 0; i < box.size(); ++i) index[i] = index[i] - start_of(box[i]);
    return tile->second.at(index);
  }

  /// With the tile's number read from its input, wherever that has not cancelled.
  Expr bound_to_tile(const Expr& expr) const {
    Dims numbers;
    for (const Axis& axis : grid_)
      numbers.push_back(clamp(cast(DType::Index, number_(numbers.size())), 0, axis.extent() - 1));
    return substitute(expr, grid_, numbers);
  }

  void find_padded_dimensions() {
    for (int place = stretch_.begin; place < stretch_.end; ++place) {
      for (const Outline::Read& read : outline_.steps()[place].reads) {
        for (size_t i = 0; i < read.leaves.size(); ++i) {
          if (read.leaves[i]) padded_.emplace(read.tensor, i);
        }
      }
    }
  }

  void add_step(const Outline::Step& step) {
    const int tensor = step.results[0];
    const Outline::Entry& entry = outline_.tensors()[tensor];
    const Compute& formula = *step.formula;
    const Box& box = boxes_.held.at(tensor);
    const Axes axes = axes_for(sizes_of(box)), reduced = axes_for(to_dims(fixed(extents(formula.reduced))));
    Dims point = in_whole(box, axes);
    point.insert(point.end(), reduced.begin(), reduced.end());
    const Expr body = bound_to_tile(Rewriter([&](const Expr& part, Rewriter& rewrite) -> std::optional<Expr> {
      if (part.op() == Op::Symbol) return fixed(part);
      if (part.op() == Op::Variable) return point[part->value.integer];
      if (part.op() == Op::Load) return read(loaded(part), rewrite(part.args()));
      return {};
    })(formula.body));
    Value tile =
        formula.reducer ? compute(axes, Reduction{*formula.reducer, reduced, body}) : compute(axes, body);

    // What a reader takes for padding must be zero, though the tile goes on past the tensor's edge.
    Expr exists = true;
    for (size_t i = 0; i < box.size(); ++i) {
      if (padded_.contains({tensor, i})) exists = exists & inside({point[i]}, {entry.shape[i]});
    }
    if (!exists.is(1))
      tile = compute(axes,
                     select(bound_to_tile(exists), tile.at(position(axes)), Expr::integer(tile.dtype(), 0)));
    label({tile}, entry.value.node().origin);
    tiles_[entry.value] = tile;
  }

  Value delivered(int tensor) const {
    const Value& whole = outline_.tensors()[tensor].value;
    const Box& box = boxes_.delivered.at(tensor);
    const Axes axes = axes_for(sizes_of(box));
    const Value part = compute(axes, bound_to_tile(read(whole, in_whole(box, axes))));
    label({part}, whole.node().origin);
    return part;
  }

  const Outline& outline_;
  Stretch stretch_;
  Outline::Boxes boxes_;
  Axes grid_;
  Value number_;
  Piece piece_;
  ValueMap tiles_;
  /// The tensors and their dimensions that some step reads beyond.
  std::set<std::pair<int, size_t>> padded_;
};

}  // namespace

Piece make_piece(const Outline& outline, const Tiled& tiled) { return PieceBuilder(outline, tiled).build(); }

}  // namespace gingham::codegen
