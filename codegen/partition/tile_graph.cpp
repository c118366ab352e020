#include "codegen/partition/tile_graph.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "codegen/partition/tile_writer.h"
#include "codegen/stage.h"
#include "ir/transforms/inline_views.h"
#include "support/containers.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// Weights of fewer elements are never sliced.
constexpr int64_t kLargeWeights = 1 << 12;

double elements(const Box& box) {
  double count = 1;
  for (const Span& span : box) count *= real(span.size);
  return count;
}

/// Writes scaled, widened and dequantised weights out in their readers, so that a slice of them is a slice of
/// what the file holds.
Values inline_derived_weights(const Values& outputs) {
  constexpr int kMostCost = 100;
  std::unordered_set<Value> derived;
  Rewriter look_through = load_replacement([&](const Value& source, const Dims& index) {
    const Compute* formula = source.as<Compute>();
    const bool wanted = formula && !formula->reducer && derived.contains(source) &&
                        count_hint(source) >= kLargeWeights && arithmetic_cost(formula->body) <= kMostCost;
    return wanted ? inlined(*formula, index) : source.at(index);
  });
  const auto is_derived = [&](const Value& value) { return derived.contains(value); };
  return rewrite_graph(outputs, [&](Value value) {
    const Node& node = value.node();
    if (value.as<Compute>() && std::ranges::any_of(node.operands, is_derived))
      value = make_node(with_expressions(node.operation, look_through), node.operands, node.types)[0];
    if (value.as<Constant>() ||
        (value.as<Compute>() && std::ranges::all_of(value.node().operands, is_derived)))
      derived.insert(value);
    return value;
  });
}

/// So that a reshape and its inverse do not hide that rows are independent.
Values inline_all_views(const Values& outputs) {
  return rewrite_graph(inline_views(outputs), [](const Value& value) {
    if (bodies_of(value.node()).empty()) return value;
    Node::Operation operation = value.node().operation;
    if (auto* loop = std::get_if<Loop>(&operation)) {
      loop->body.outputs = inline_all_views(loop->body.outputs);
    } else {
      for (Graph* side : {&std::get<If>(operation).yes, &std::get<If>(operation).no})
        side->outputs = inline_all_views(side->outputs);
    }
    return make_node(std::move(operation), value.node().operands, value.node().types)[value.result()];
  });
}

/// The work and memory of a node, its bodies included.
struct NodeCost {
  explicit NodeCost(const Value& value) : calls_host(value.as<Host>()) {
    constexpr double kPointwiseWork = 4;
    const auto* formula = value.as<Compute>();
    const double each =
        kPointwiseWork + (formula && formula->reducer ? 2 * real(fixed(points(formula->reduced))) : 0);
    for (const Value& result : results(value.shared_node())) size += real(count_hint(result));
    work = size * each;
    // Scans and sorts alternate between two buffers.
    if (serial_axis(value)) scratch = size;
    const auto* loop = value.as<Loop>();
    for (int i = 0; loop && i < loop->carried; ++i) scratch += real(count_hint(loop->body.inputs[i]));
    double largest = 0;
    for (const Graph* body : bodies_of(value.node())) {
      for (const auto& node : topological_order(body->outputs)) {
        if (node->operands.empty() && !Value(node).as<Host>()) continue;
        const NodeCost inner{Value(node)};
        work += inner.work * (loop ? real(fixed(loop->step.extent())) : 0.5);
        largest = std::max(largest, inner.size + inner.scratch);
        calls_host |= inner.calls_host;
      }
    }
    scratch += largest;
  }

  /// Elements of its results, operations, and further elements while it runs.
  double size = 0, work = 0, scratch = 0;
  bool calls_host;
};

/// An index that is one of `count` axes, or for ParallelAxes::kNone any in a dimension of that extent.
AffineBounds along_axis(int axis, size_t count, int64_t extent) {
  AffineBounds index{std::vector<double>(count), 0, axis == ParallelAxes::kNone ? real(extent - 1) : 0};
  if (axis != ParallelAxes::kNone) index.slopes[axis] = 1;
  return index;
}

/// Widens `span` until each tile has what it reads through `index` from the positions in `reader`.
void cover(Span& span, int64_t extent, const AffineBounds& index, const Box& reader,
           const PerGridAxis& counts) {
  constexpr double kSlack = 1e-4;
  double low = index.low, high = index.high;
  std::array<double, 3> steps{};
  for (size_t i = 0; i < reader.size(); ++i) {
    const double slope = index.slopes[i], first = real(reader[i].start),
                 last = first + real(reader[i].size - 1);
    low += slope * (slope > 0 ? first : last);
    high += slope * (slope > 0 ? last : first);
    for (size_t k = 0; k < steps.size(); ++k) steps[k] += slope * real(reader[i].steps[k]);
  }
  for (size_t k = 0; k < steps.size(); ++k) {
    if (span.size == 0) span.steps[k] = std::llround(steps[k]);
    // Where the span moves at another pace than the reads, it must also hold the drift.
    const double drift = (steps[k] - real(span.steps[k])) * real(counts[k] - 1);
    (drift < 0 ? low : high) += drift;
  }
  low = std::ceil(low - kSlack);
  high = std::max(low, std::floor(high + kSlack));
  if (span.size > 0) {
    low = std::min(low, real(span.start));
    high = std::max(high, real(span.start + span.size - 1));
  }
  if (high - low + 1 >= real(extent) || span.steps == PerGridAxis{}) {
    span = {0, extent};
  } else {
    span = {std::llround(low), std::llround(high - low + 1), span.steps};
  }
}

}  // namespace

TileGraph::TileGraph(const Graph& graph, const Storage& storage)
    : graph_{graph.inputs, inline_derived_weights(inline_all_views(graph.outputs))} {
  for (const Value& input : graph_.inputs) add(input, storage);
  const auto is_weights = [&](const Value& value) { return tensors_[number(value)].weights; };
  for (const auto& node : topological_order(graph_.outputs)) {
    const Value value(node);
    if (std::holds_alternative<Input>(node->operation)) continue;
    const bool derived = value.as<Compute>() && std::ranges::all_of(node->operands, is_weights) &&
                         !contains(graph_.outputs, value);
    if (!derived && !value.as<Constant>()) {
      add_step(ir::results(node), storage);
      continue;
    }
    Entry& entry = tensors_[add(value, storage)];
    entry.weights = true;
    entry.sliceable = !derived && count_hint(value) >= kLargeWeights;
    if (!derived) entry.bytes = std::min(entry.bytes, entry.outer_bytes);
    // Such as the zeros that a loop starts from. A tile writes it out in its own part.
    if (is_view(value)) entry.bytes = 0;
  }
  for (const Value& output : graph_.outputs)
    tensors_[number(output)].last_read = static_cast<int>(steps_.size());
}

int TileGraph::add(const Value& value, const Storage& storage) {
  const double bytes = bits(value.dtype()) / 8.0;
  const bool narrowed = is_float(value.dtype()) && bytes <= 4 && storage.floats != DType::Float32;
  tensors_.push_back({.value = value,
                      .shape = fixed(value.shape()),
                      .bytes = narrowed ? 2 : std::max(bytes, 4.0),
                      .outer_bytes = bytes});
  for (int i = 0; i < value.rank(); ++i) tensors_.back().dim_classes.push_back(dim_class_count_++);
  return numbers_[value] = static_cast<int>(tensors_.size()) - 1;
}

void TileGraph::add_step(const Values& results, const Storage& storage) {
  const auto place = static_cast<int>(steps_.size());
  const Value& first = results[0];
  const Values& operands = first.node().operands;
  const NodeCost cost(first);
  Step step{.formula = first.as<Compute>(),
            .whole_axis = serial_axis(first),
            .calls_host = cost.calls_host,
            .work = cost.work / std::max(cost.size, 1.0),
            .scratch = sizeof(float) * cost.scratch / std::max(cost.size, 1.0)};
  auto own = iota_vector<int>(first.rank());
  if (step.calls_host) {
    for (const Value& operand : operands)
      add_read(step, operand, std::vector(operand.rank(), ParallelAxes::kNone), own.size());
  } else if (step.formula) {
    add_reads(step, step.formula->body, step.formula->axes);
  } else if (const auto* scatter = first.as<Scatter>()) {
    add_read(step, operands[0], own, own.size());
    const Axes axes = aligned_axes(*scatter, first.shape());
    for (const Expr& index : scatter->index) add_reads(step, index, axes);
    add_reads(step, scatter->update, axes);
  } else if (step.whole_axis) {
    add_read(step, operands[0], own, own.size());
  } else {
    step.parallel = std::make_shared<ParallelAxes>(results);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Values parameters = parameters_for(first.node(), i);
      add_read(step, operands[i],
               parameters.empty() ? std::vector<int>() : step.parallel->axes_of(parameters[0]),
               step.parallel->sizes().size());
    }
  }
  for (const Read& read : step.reads) tensors_[read.tensor].last_read = place;
  for (const Value& result : results) tensors_[step.results.emplace_back(add(result, storage))].made = place;
  if (!step.calls_host) propagate_dim_classes(step);
  steps_.push_back(std::move(step));
}

void TileGraph::add_reads(Step& step, const Expr& expr, const Axes& axes) const {
  for (const Expr& load : find_all(expr, Op::Load)) {
    Read& read = step.reads.emplace_back(Read{number(loaded(load))});
    for (const Expr& index : load.args()) {
      read.out_of_bounds.push_back(!inside({index}, {loaded(load).shape()[read.indices.size()]}).is(1));
      // Tiles are cut for the present sizes only.
      if (index->has_symbols) fixed(find_all(index, Op::Symbol));
      read.indices.push_back(affine_bounds(index, axes));
    }
  }
}

void TileGraph::add_read(Step& step, const Value& operand, const std::vector<int>& axes, size_t count) const {
  Read& read = step.reads.emplace_back(Read{number(operand)});
  for (const int64_t extent : tensors_[read.tensor].shape)
    read.indices.push_back(along_axis(axes[read.indices.size()], count, extent));
}

void TileGraph::propagate_dim_classes(const Step& step) {
  std::unordered_map<size_t, int> by_axis;
  for (const Read& read : step.reads) {
    for (size_t i = 0; i < read.indices.size() && !tensors_[read.tensor].weights; ++i) {
      const auto& [slopes, low, high] = read.indices[i];
      const size_t axis = index_in(slopes, 1.0);
      if (axis < slopes.size() && low == high) by_axis.emplace(axis, tensors_[read.tensor].dim_classes[i]);
    }
  }
  for (const int result : step.results) {
    Entry& entry = tensors_[result];
    for (int i = 0; i < std::ssize(entry.shape); ++i) {
      const int axis = step.parallel ? step.parallel->axes_of(entry.value)[i] : i;
      if (axis != ParallelAxes::kNone)
        entry.dim_classes[i] = by_axis.emplace(axis, entry.dim_classes[i]).first->second;
    }
  }
}

std::vector<int> TileGraph::results(StepRange range) const {
  std::vector<int> found;
  for (int place = range.begin; place < range.end; ++place) {
    std::ranges::copy_if(steps_[place].results, std::back_inserter(found),
                         [&](int tensor) { return tensors_[tensor].last_read >= range.end; });
  }
  std::ranges::stable_sort(found, std::greater{},
                           [&](int tensor) { return elements(whole_box(tensors_[tensor].shape)); });
  return found;
}

/// Other results than the largest are cut in proportion, along the dimension of the same class, or else at
/// the same position.
Box TileGraph::owned_box(int result, int largest, const Shape& tile) const {
  const Entry &own = tensors_[result], &model = tensors_[largest];
  Box box = whole_box(own.shape);
  for (size_t i = 0, k = 0; i < tile.size(); ++i) {
    if (tile[i] >= model.shape[i]) continue;
    size_t j = index_in(own.dim_classes, model.dim_classes[i]);
    if (j == box.size() || (i < box.size() && own.dim_classes[i] == model.dim_classes[i])) j = i;
    if (j < box.size() && box[j].steps == PerGridAxis{} && own.shape[j] > 0 &&
        own.shape[j] * tile[i] % model.shape[i] == 0)
      box[j].steps[k] = box[j].size = own.shape[j] * tile[i] / model.shape[i];
    ++k;
  }
  return box;
}

const Box& TileGraph::widen_results(int place, Boxes& boxes) const {
  const Step& step = steps_[place];
  if (!step.parallel) {
    for (const int result : step.results)
      boxes.required.try_emplace(result, whole_box(tensors_[result].shape));
    Box& box = boxes.required.at(step.results[0]);
    if (step.whole_axis) box[*step.whole_axis] = {0, tensors_[step.results[0]].shape[*step.whole_axis]};
    return box;
  }
  const Shape& sizes = step.parallel->sizes();
  Box& spans = boxes.spans[place] = Box(sizes.size());
  for (const int result : step.results) {
    const auto wanted = boxes.required.find(result);
    const std::vector<int> axes = step.parallel->axes_of(tensors_[result].value);
    for (int i = 0; i < std::ssize(axes) && wanted != boxes.required.end(); ++i) {
      if (axes[i] != ParallelAxes::kNone)
        cover(spans[axes[i]], sizes[axes[i]], along_axis(i, axes.size(), 0), wanted->second, boxes.counts);
    }
  }
  for (size_t i = 0; i < spans.size(); ++i) {
    if (spans[i].size == 0) spans[i] = {0, sizes[i]};
  }
  for (const int result : step.results)
    boxes.required[result] =
        box_along(tensors_[result].shape, step.parallel->axes_of(tensors_[result].value), spans);
  return spans;
}

TileGraph::Boxes TileGraph::boxes(const Tiled& tiled) const {
  Boxes boxes;
  const std::vector<int> wanted = results(tiled.range);
  const Shape& largest = tensors_[wanted.at(0)].shape;
  for (size_t i = 0, k = 0; i < largest.size(); ++i) {
    if (tiled.tile[i] < largest[i]) boxes.counts.at(k++) = gingham::ceil_div(largest[i], tiled.tile[i]);
  }
  for (const int result : wanted)
    boxes.required[result] = boxes.owned[result] = owned_box(result, wanted[0], tiled.tile);
  for (int place = tiled.range.end; place-- > tiled.range.begin;) {
    const Box& reader = widen_results(place, boxes);
    for (const Read& read : steps_[place].reads) {
      const Entry& entry = tensors_[read.tensor];
      Box& box = boxes.required[read.tensor];
      box.resize(entry.shape.size());
      if (entry.weights && !entry.sliceable) {
        box = whole_box(entry.shape);
        continue;
      }
      for (size_t i = 0; i < box.size(); ++i)
        cover(box[i], entry.shape[i], read.indices[i], reader, boxes.counts);
    }
  }
  return boxes;
}

bool TileGraph::is_source(int tensor, const Box& box, StepRange range) const {
  const Entry& entry = tensors_[tensor];
  return entry.weights ? box != whole_box(entry.shape) : entry.made < range.begin;
}

TileGraph::Estimate TileGraph::estimate(const Tiled& tiled, bool streaming) const {
  // Rough prices in operations: of a byte that crosses to or from the host, of a launch, and of a tile's wait
  // for the device.
  constexpr double kPerByteMoved = 100, kPerStep = 5e5, kPerTile = 2e7;
  const Boxes all = boxes(tiled);
  const auto size = [&](int tensor) { return elements(all.required.at(tensor)); };
  // From the last step back, a tensor is live from its last read until the step that makes it.
  std::unordered_map<int, double> live;
  double held = 0, moved = 0, work = 0;
  for (const auto& [tensor, box] : all.owned) {
    held += live[tensor] = size(tensor) * std::max(tensors_[tensor].outer_bytes, 4.0);
    moved += live[tensor];
  }
  Estimate estimate;
  for (int place = tiled.range.end; place-- > tiled.range.begin;) {
    const Step& step = steps_[place];
    double streamed = 0, fused = 0;
    for (const Read& read : step.reads) {
      if (live.contains(read.tensor)) continue;
      const Entry& entry = tensors_[read.tensor];
      const bool source = is_source(read.tensor, all.required.at(read.tensor), tiled.range);
      const double bytes = size(read.tensor) * (source ? entry.outer_bytes : entry.bytes);
      if (entry.weights && !source) {
        streamed += streaming ? bytes : 0;
        continue;
      }
      held += live[read.tensor] = bytes;
      moved += source ? bytes : 0;
      // Elementwise work joins the kernel of an operand that nothing later reads.
      if (!source && step.formula && !step.formula->reducer && size(read.tensor) == size(step.results[0]))
        fused = bytes;
    }
    double own = streamed - fused;
    for (const int result : step.results) own += size(result) * step.scratch;
    estimate.peak = std::max(estimate.peak, held + own);
    estimate.mean += (held + own) / (tiled.range.end - tiled.range.begin);
    moved += streamed;
    for (const int result : step.results) {
      held -= live[result];
      work += size(result) * step.work + kPerStep;
    }
  }
  estimate.cost = real(tile_count(all.counts)) * (work + moved * kPerByteMoved + kPerTile);
  return estimate;
}

}  // namespace gingham::codegen
