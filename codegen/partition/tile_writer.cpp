#include "codegen/partition/tile_writer.h"

#include <algorithm>

#include "codegen/stage.h"
#include "ir/build.h"

namespace gingham::codegen {
namespace {

Box box_of(const Value& value, const ParallelAxes& rows, const Box& spans) {
  return box_along(fixed(value.shape()), rows.axes_of(value), spans);
}

Axes fixed_axes(const Axes& axes) { return axes_for(to_dims(fixed(extents(axes)))); }

}  // namespace

TileWriter::TileWriter(const PerGridAxis& counts, Value number)
    : grid_(axes_for({counts.begin(), counts.end()})), number_(std::move(number)) {}

void TileWriter::set(const Value& whole, Value tile, Box box) {
  label({tile}, whole.node().origin);
  tiles_[whole] = {std::move(tile), std::move(box)};
}

Expr TileWriter::start_of(const Span& span) const {
  Expr start = span.start;
  for (size_t k = 0; k < grid_.size(); ++k) start = start + grid_[k] * span.steps[k];
  return start;
}

Dims TileWriter::in_whole(const Box& box, const Axes& axes) const {
  Dims index;
  for (size_t i = 0; i < box.size(); ++i) index.push_back(start_of(box[i]) + axes[i]);
  return index;
}

Expr TileWriter::read(const Value& whole, Dims index) const {
  const auto tile = tiles_.find(whole);
  if (tile == tiles_.end()) return whole.at(index);
  for (size_t i = 0; i < index.size(); ++i) index[i] = index[i] - start_of(tile->second.box[i]);
  return tile->second.value.at(index);
}

Expr TileWriter::bound_to_tile(const Expr& expr) const {
  Dims numbers;
  for (const Axis& axis : grid_)
    numbers.push_back(clamp(cast(DType::Index, number_(numbers.size())), 0, axis.extent() - 1));
  return substitute(expr, grid_, numbers);
}

Expr TileWriter::translated(const Expr& expr, const Dims& point) const {
  return Rewriter([&](const Expr& part, Rewriter& rewrite) -> std::optional<Expr> {
    if (part.op() == Op::Symbol) return fixed(part);
    if (part.op() == Op::Variable)
      return steps_.contains(part) ? steps_.at(part) : point[part->value.integer];
    if (part.op() == Op::Load) return read(loaded(part), rewrite(part.args()));
    return {};
  })(expr);
}

Value TileWriter::part(const Value& whole, const Box& box) const { return padded(whole, box, {}); }

Value TileWriter::padded(const Value& whole, const Box& box, const std::vector<size_t>& dimensions) const {
  const Axes axes = axes_for(sizes_of(box));
  const Dims index = in_whole(box, axes);
  Expr exists = true;
  for (const size_t i : dimensions) exists = exists & inside({index[i]}, {fixed(whole.shape()[i])});
  const Value result =
      compute(axes, bound_to_tile(select(exists, read(whole, index), Expr::integer(whole.dtype(), 0))));
  label({result}, whole.node().origin);
  return result;
}

Value TileWriter::formula(const Compute& whole, const Box& box) const {
  const Axes axes = axes_for(sizes_of(box)), reduced = fixed_axes(whole.reduced);
  const Expr body = bound_to_tile(translated(whole.body, in_whole(box, axes) + position(reduced)));
  return whole.reducer ? compute(axes, Reduction{*whole.reducer, reduced, body}) : compute(axes, body);
}

/// Along a dimension that no axis goes through in step, each tile sees all the updates and skips those of
/// others.
Value TileWriter::scatter(const Value& whole, const Box& box) const {
  const Scatter& updates = *whole.as<Scatter>();
  const Axes aligned = aligned_axes(updates, whole.shape());
  Axes axes = fixed_axes(updates.axes);
  Dims point = position(axes), index;
  for (size_t k = 0; k < axes.size(); ++k) {
    const size_t i = std::ranges::find(aligned, updates.axes[k]) - aligned.begin();
    if (i < box.size()) point[k] = start_of(box[i]) + (axes[k] = Axis(box[i].size));
  }
  for (const Span& span : box)
    index.push_back(bound_to_tile(translated(updates.index[index.size()], point) - start_of(span)));
  return ir::scatter(part(whole.node().operands[0], box), axes, index,
                     bound_to_tile(translated(updates.update, point)), updates.reducer);
}

void TileWriter::write(const Value& whole, const Box& box) {
  Value tile;
  if (const auto* compute = whole.as<Compute>()) {
    tile = formula(*compute, box);
  } else if (const auto* running = whole.as<Scan>()) {
    tile = scan(part(whole.node().operands[0], box), running->axis, running->reducer);
  } else if (const auto* sort = whole.as<Sort>()) {
    tile = argsort(part(whole.node().operands[0], box), sort->axis, sort->descending);
  } else {
    tile = scatter(whole, box);
  }
  set(whole, tile, box);
}

void TileWriter::write_control(const Values& results, const ParallelAxes& rows, const Box& spans) {
  const Node& node = results[0].node();
  Values operands, tiles;
  for (const Value& operand : node.operands) {
    const Values parameters = parameters_for(node, operands.size());
    operands.push_back(part(operand, parameters.empty() ? Box() : box_of(parameters[0], rows, spans)));
  }
  if (const auto* whole = results[0].as<Loop>()) {
    const auto trip = [&](const Expr& step, const Values& carried) {
      std::ranges::copy(carried, operands.begin());
      return body(whole->body, operands, results, rows, spans, step);
    };
    tiles = loop(fixed(whole->step.extent()), {operands.begin(), operands.begin() + whole->carried}, trip,
                 whole->conditional);
  } else {
    const auto side = [&](const Graph& graph) {
      return [&](const Values& given) { return body(graph, given, results, rows, spans); };
    };
    const If& sides = *results[0].as<If>();
    tiles = branch(operands[0], {operands.begin() + 1, operands.end()}, side(sides.yes), side(sides.no));
  }
  for (size_t i = 0; i < results.size(); ++i) set(results[i], tiles[i], box_of(results[i], rows, spans));
}

Values TileWriter::body(const Graph& graph, const Values& operands, const Values& results,
                        const ParallelAxes& rows, const Box& spans, const Expr& step) const {
  // A body has its own weights, which the host does not slice.
  TileWriter inner({1, 1, 1}, number_);
  inner.grid_ = grid_;
  inner.steps_ = steps_;
  if (const auto* whole = results[0].as<Loop>()) inner.steps_[whole->step] = step;
  for (size_t i = 0; i < operands.size(); ++i)
    inner.tiles_[graph.inputs[i]] = {operands[i], box_of(graph.inputs[i], rows, spans)};
  for (const auto& node : topological_order(graph.outputs)) {
    const Value value(node);
    if (!rows.varies(value) || value.as<Input>()) continue;
    if (bodies_of(*node).empty()) {
      inner.write(value, box_of(value, rows, spans));
    } else {
      inner.write_control(ir::results(node), rows, spans);
    }
  }
  Values outputs;
  for (const Value& output : graph.outputs) {
    const Box box = box_of(results[outputs.size()], rows, spans);
    outputs.push_back(inner.part(output, {box.end() - output.rank(), box.end()}));
  }
  return outputs;
}

Box box_along(const Shape& shape, const std::vector<int>& axes, const Box& spans) {
  Box box = whole_box(shape);
  for (size_t i = 0; i < box.size(); ++i) {
    if (axes[i] != ParallelAxes::kNone) box[i] = spans[axes[i]];
  }
  return box;
}

Dims sizes_of(const Box& box) {
  Dims sizes;
  for (const Span& span : box) sizes.emplace_back(span.size);
  return sizes;
}

}  // namespace gingham::codegen
