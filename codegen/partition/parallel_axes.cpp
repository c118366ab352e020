#include "codegen/partition/parallel_axes.h"

#include <algorithm>
#include <map>
#include <set>

#include "codegen/stage.h"
#include "support/containers.h"

namespace gingham::codegen {
namespace {

/// Sorts the dimensions of tensors into classes that must be cut alike, and finds those that cannot be cut.
/// Weights are in no class: a tile reads its part of them where it lies.
class DimClasses {
 public:
  void add_control(const Values& results) {
    const Node& node = results[0].node();
    const Loop* loop = results[0].as<Loop>();
    for (const Graph* body : bodies_of(node)) {
      for (const Value& parameter : body->inputs) add(parameter);
      for (const auto& inner : topological_order(body->outputs)) add_node(inner);
      for (size_t i = 0; i < results.size(); ++i) {
        const bool stacked = loop && i >= loop->carried;
        add(results[i]);
        if (stacked) keep_whole(results[i], 0);
        if (loop && !stacked) join(results[i], body->inputs[i]);
        join(results[i], body->outputs[i], stacked ? 1 : 0);
      }
    }
  }

  /// The class of each dimension of each tensor, or ParallelAxes::kNone where it stays whole.
  std::unordered_map<Value, std::vector<int>> finish() && {
    std::unordered_map<Value, std::vector<int>> all;
    std::set<int> whole;
    for (const int member : whole_) whole.insert(root(member));
    for (const auto& [value, first] : firsts_) {
      std::vector<int>& own = all[value];
      for (int i = 0; i < value.rank(); ++i) {
        // Two dimensions of one class, as in x · xᵀ, combine each row with every other.
        if (contains(own, root(first + i))) whole.insert(root(first + i));
        own.push_back(root(first + i));
      }
    }
    for (auto& [value, own] : all)
      std::ranges::replace_if(own, [&](int member) { return whole.contains(member); }, ParallelAxes::kNone);
    return all;
  }

 private:
  void add_node(const std::shared_ptr<const Node>& node) {
    const Value value(node);
    const Compute* formula = value.as<Compute>();
    const auto varies = [&](const Value& operand) { return firsts_.contains(operand); };
    if (varies(value) || value.as<Constant>() ||
        (formula && node->steps.empty() && std::ranges::none_of(node->operands, varies)))
      return;
    for (const Value& result : results(node)) add(result);
    if (formula) return add_reads(value, formula->axes, formula->body);
    if (const auto* scatter = value.as<Scatter>()) {
      join(value, node->operands[0]);
      const Axes axes = aligned_axes(*scatter, value.shape());
      for (const Expr& index : scatter->index) add_reads(value, axes, index);
      add_reads(value, axes, scatter->update);
    } else if (const auto axis = serial_axis(value)) {
      join(value, node->operands[0]);
      keep_whole(value, *axis);
    } else if (!bodies_of(*node).empty()) {
      add_control(results(node));
      for (size_t i = 0; i < node->operands.size(); ++i) {
        for (const Value& parameter : parameters_for(*node, i)) join(parameter, node->operands[i]);
      }
    }
  }

  /// `axes` stand for the dimensions of `reader`.
  void add_reads(const Value& reader, const Axes& axes, const Expr& expr) {
    for (const Expr& load : find_all(expr, Op::Load)) {
      const Value source = loaded(load);
      for (int i = 0; i < source.rank() && firsts_.contains(source); ++i) {
        const auto own = std::ranges::find(axes, load.arg(i));
        if (own != axes.end() && fixed(own->extent()) == fixed(source.dim(i))) {
          unite(firsts_.at(source) + i, firsts_.at(reader) + static_cast<int>(own - axes.begin()));
        } else {
          keep_whole(source, i);
        }
      }
    }
  }

  void add(const Value& value) {
    if (!firsts_.emplace(value, static_cast<int>(parents_.size())).second) return;
    for (int i = 0; i < value.rank(); ++i) parents_.push_back(static_cast<int>(parents_.size()));
  }

  /// The dimensions of `a`, from `skipped` on, are those of `b`.
  void join(const Value& a, const Value& b, int skipped = 0) {
    for (int i = 0; i < b.rank() && firsts_.contains(b); ++i)
      unite(firsts_.at(a) + skipped + i, firsts_.at(b) + i);
  }

  void keep_whole(const Value& value, int dimension) { whole_.push_back(firsts_.at(value) + dimension); }
  void unite(int a, int b) { parents_[root(a)] = root(b); }
  int root(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// The number of each tensor's first dimension.
  std::unordered_map<Value, int> firsts_;
  std::vector<int> parents_, whole_;
};

}  // namespace

ParallelAxes::ParallelAxes(const Values& results) {
  DimClasses classes;
  classes.add_control(results);
  axes_ = std::move(classes).finish();
  std::map<int, int> numbers;
  for (const Value& result : results) {
    for (int i = 0; i < result.rank(); ++i) {
      const int member = axes_.at(result)[i];
      if (member != kNone && numbers.emplace(member, static_cast<int>(sizes_.size())).second)
        sizes_.push_back(fixed(result.dim(i)));
    }
  }
  for (auto& [value, axes] : axes_) {
    for (int& axis : axes) axis = numbers.contains(axis) ? numbers.at(axis) : kNone;
  }
}

std::vector<int> ParallelAxes::axes_of(const Value& value) const {
  const auto found = axes_.find(value);
  return found == axes_.end() ? std::vector(value.rank(), kNone) : found->second;
}

std::vector<const Graph*> bodies_of(const Node& node) {
  if (const auto* loop = std::get_if<Loop>(&node.operation)) return {&loop->body};
  if (const auto* branch = std::get_if<If>(&node.operation)) return {&branch->yes, &branch->no};
  return {};
}

std::optional<int> serial_axis(const Value& value) {
  if (const auto* scan = value.as<Scan>()) return scan->axis;
  return value.as<Sort>() ? std::optional(value.as<Sort>()->axis) : std::nullopt;
}

Values parameters_for(const Node& node, size_t operand) {
  if (const auto* loop = std::get_if<Loop>(&node.operation)) return {loop->body.inputs[operand]};
  const If& branch = std::get<If>(node.operation);
  return operand == 0 ? Values{} : Values{branch.yes.inputs[operand - 1], branch.no.inputs[operand - 1]};
}

Axes aligned_axes(const Scatter& scatter, const Dims& shape) {
  Axes axes;
  for (const Expr& index : scatter.index) {
    const Expr& size = shape[axes.size()];
    const auto own = std::ranges::find(scatter.axes, index);
    const bool aligned =
        own != scatter.axes.end() && fixed(own->extent()) == fixed(size) && !contains(axes, *own);
    axes.push_back(aligned ? *own : Axis(size));
  }
  return axes;
}

}  // namespace gingham::codegen
