#include "codegen/pieces/outline.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "codegen/expand.h"
#include "codegen/stage.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

/// Weights of fewer elements are never sliced.
constexpr int64_t kLargeWeights = 1 << 12;

double real(int64_t x) { return static_cast<double>(x); }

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
                        typical_size(source) >= kLargeWeights && arithmetic_cost(formula->body) <= kMostCost;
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

/// Widens `span` until each tile has what it reads through `index` from the positions in `reader`.
void cover(Span& span, int64_t extent, const Envelope& index, const Box& reader, const PerGridAxis& counts) {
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

Outline::Outline(const Graph& graph, const Storage& storage)
    : graph_{graph.inputs, inline_derived_weights(inline_views(graph.outputs))} {
  for (const Value& input : graph_.inputs) add(input, storage);
  const auto is_weights = [&](const Value& value) { return tensors_[number(value)].weights; };
  for (const auto& node : topological_order(graph_.outputs)) {
    const Value value(node);
    if (std::holds_alternative<Input>(node->operation)) continue;
    const bool derived = value.as<Compute>() && std::ranges::all_of(node->operands, is_weights) &&
                         std::ranges::count(graph_.outputs, value) == 0;
    if (!derived && !value.as<Constant>()) {
      add_step(ir::results(node), storage);
      continue;
    }
    Entry& entry = tensors_[add(value, storage)];
    entry.weights = true;
    entry.sliceable = !derived && typical_size(value) >= kLargeWeights;
    if (!derived) entry.bytes = std::min(entry.bytes, entry.outer_bytes);
  }
  for (const Value& output : graph_.outputs)
    tensors_[number(output)].last_read = static_cast<int>(steps_.size());
}

int Outline::add(const Value& value, const Storage& storage) {
  const double bytes = bits(value.dtype()) / 8.0;
  const bool narrowed = is_float(value.dtype()) && bytes <= 4 && storage.floats != DType::Float32;
  tensors_.push_back({.value = value,
                      .shape = fixed(value.shape()),
                      .bytes = narrowed ? 2 : std::max(bytes, 4.0),
                      .outer_bytes = bytes});
  return numbers_[value] = static_cast<int>(tensors_.size()) - 1;
}

void Outline::add_step(const Values& results, const Storage& storage) {
  constexpr double kPointwiseWork = 4;
  const auto place = static_cast<int>(steps_.size());
  Step step{.formula = results[0].as<Compute>(), .work = kPointwiseWork};
  if (step.formula) {
    if (step.formula->reducer) step.work += 2 * real(fixed(points(step.formula->reduced)));
    for (const Expr& load : find_all(step.formula->body, Op::Load)) {
      Read& read = step.reads.emplace_back(Read{number(loaded(load))});
      for (const Expr& index : load.args()) {
        read.leaves.push_back(!inside({index}, {loaded(load).shape()[read.indices.size()]}).is(1));
        read.indices.push_back(envelope_of(index, step.formula->axes));
      }
    }
  } else {
    for (const Value& operand : results[0].node().operands) step.reads.push_back({number(operand)});
  }
  for (const Read& read : step.reads) tensors_[read.tensor].last_read = place;
  for (const Value& result : results) tensors_[step.results.emplace_back(add(result, storage))].made = place;
  steps_.push_back(std::move(step));
}

std::vector<int> Outline::results(Stretch stretch) const {
  std::vector<int> found;
  for (int place = stretch.begin; place < stretch.end; ++place) {
    std::ranges::copy_if(steps_[place].results, std::back_inserter(found),
                         [&](int tensor) { return tensors_[tensor].last_read >= stretch.end; });
  }
  std::ranges::stable_sort(found, std::greater{},
                           [&](int tensor) { return elements(whole_box(tensors_[tensor].shape)); });
  return found;
}

Outline::Boxes Outline::boxes(const Tiled& tiled) const {
  Boxes boxes;
  const std::vector<int> wanted = results(tiled.stretch);
  const Shape& largest = tensors_[wanted.at(0)].shape;
  for (const int result : wanted) {
    const Shape& shape = tensors_[result].shape;
    Box box = whole_box(shape);
    for (size_t i = 0, k = 0; i < largest.size(); ++i) {
      if (tiled.tile[i] >= largest[i]) continue;
      boxes.counts.at(k) = gingham::ceil_div(largest[i], tiled.tile[i]);
      // Other results are cut in proportion.
      if (i < shape.size() && shape[i] > 0 && shape[i] * tiled.tile[i] % largest[i] == 0)
        box[i].steps[k] = box[i].size = shape[i] * tiled.tile[i] / largest[i];
      ++k;
    }
    boxes.held[result] = boxes.delivered[result] = box;
  }
  for (int place = tiled.stretch.end; place-- > tiled.stretch.begin;) {
    const Step& step = steps_[place];
    for (const int result : step.results) boxes.held.try_emplace(result, whole_box(tensors_[result].shape));
    for (const Read& read : step.reads) {
      const Entry& entry = tensors_[read.tensor];
      Box& box = boxes.held[read.tensor];
      box.resize(entry.shape.size());
      if (!step.formula || (entry.weights && !entry.sliceable)) {
        box = whole_box(entry.shape);
        continue;
      }
      const Box& reader = boxes.held.at(step.results[0]);
      for (size_t i = 0; i < box.size(); ++i)
        cover(box[i], entry.shape[i], read.indices[i], reader, boxes.counts);
    }
  }
  return boxes;
}

bool Outline::is_source(int tensor, const Box& box, Stretch stretch) const {
  const Entry& entry = tensors_[tensor];
  return entry.weights ? box != whole_box(entry.shape) : entry.made < stretch.begin;
}

Outline::Estimate Outline::estimate(const Tiled& tiled, bool streaming) const {
  constexpr double kPerByteMoved = 100, kPerStep = 5e5, kPerTile = 2e7;
  const Boxes all = boxes(tiled);
  const auto size = [&](int tensor) { return elements(all.held.at(tensor)); };
  // From the last step back, a tensor is live from its last read until the step that makes it.
  std::unordered_map<int, double> live;
  double held = 0, moved = 0, work = 0;
  for (const auto& [tensor, box] : all.delivered) {
    held += live[tensor] = size(tensor) * std::max(tensors_[tensor].outer_bytes, 4.0);
    moved += live[tensor];
  }
  Estimate estimate;
  for (int place = tiled.stretch.end; place-- > tiled.stretch.begin;) {
    const Step& step = steps_[place];
    double streamed = 0, fused = 0;
    for (const Read& read : step.reads) {
      if (live.contains(read.tensor)) continue;
      const Entry& entry = tensors_[read.tensor];
      const bool source = is_source(read.tensor, all.held.at(read.tensor), tiled.stretch);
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
    estimate.peak = std::max(estimate.peak, held + streamed - fused);
    estimate.mean += (held + streamed - fused) / (tiled.stretch.end - tiled.stretch.begin);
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
