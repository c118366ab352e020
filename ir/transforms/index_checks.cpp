// The status of a check is a UInt32: zero if all is well, and otherwise an index that is out of range, plus
// kBias. So statuses merge by their maximum.

#include "ir/transforms/index_checks.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/build.h"
#include "ir/reference.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::ir {
namespace {

using Nodes = std::vector<std::shared_ptr<const Node>>;

constexpr int64_t kBias = kLargestIndex + 1;

Expr clean() { return Expr::integer(DType::UInt32, 0); }

Expr worse(const Expr& a, const Expr& b) { return a == clean() ? b : b == clean() ? a : max(a, b); }

Expr status_of(const IndexCheck& check) {
  return select(check.passes(), clean(), cast(DType::UInt32, cast(DType::Int32, check.index)) + kBias);
}

/// The worst status along `reduced`, at each point of `kept`. Axes that it does not vary along cost nothing.
Expr worst_along(const Axes& kept, const Axes& reduced, const Expr& status) {
  const Axes rows = used_axes(status, kept), terms = used_axes(status, reduced);
  if (terms.empty()) return status;
  return compute(rows, Reduction{Reducer::Max, terms, status}).at(position(rows));
}

const IndexChecks& checks_of(const Value& value) {
  static const IndexChecks none;
  if (const auto* formula = value.as<Compute>()) return formula->checks;
  const auto* scatter = value.as<Scatter>();
  return scatter ? scatter->checks : none;
}

bool has_checks(const Graph& graph) {
  return std::ranges::any_of(topological_order(graph.outputs), [](const auto& node) {
    const Value value(node);
    if (const auto* loop = value.as<Loop>()) return has_checks(loop->body);
    if (const auto* branch = value.as<If>()) return has_checks(branch->yes) || has_checks(branch->no);
    return !checks_of(value).empty();
  });
}

bool discards(const Expr& expr) { return expr.op() == Op::Select && expr.arg(0)->has_loads; }

bool takes_input(const Graph& graph, size_t input) {
  return std::ranges::any_of(topological_order(graph.outputs),
                             [&](const auto& node) { return Value(node) == graph.inputs[input]; });
}

/// Follows the status of each element of a node to the places where it can no longer be discarded.
class Propagation {
 public:
  explicit Propagation(const Graph& graph) : nodes_(topological_order(graph.outputs)) {
    for (const Value& output : graph.outputs) kept_.insert(output.node().hash);
    for (const auto& node : nodes_ | std::views::reverse) keep_operands(Value(node));
  }

  const Nodes& nodes() const { return nodes_; }

  /// The status on a check of the node at `place`, as a scalar.
  Expr conclude(size_t place, const IndexCheck& check) {
    const Value source(nodes_[place]);
    if (const auto* scatter = source.as<Scatter>()) return worst_along({}, scatter->axes, status_of(check));
    statuses_.clear();
    total_ = clean();
    note(source, status_of(check));
    for (size_t i = place + 1; i < nodes_.size() && !statuses_.empty(); ++i) follow(Value(nodes_[i]));
    return total_;
  }

 private:
  void keep_operands(const Value& value) {
    const Values& operands = value.node().operands;
    if (const auto* formula = value.as<Compute>()) {
      if (!kept_.contains(value.node().hash)) return;
      const std::function<bool(const Expr&)> keep = [&](const Expr& part) {
        if (part.op() == Op::Load) kept_.insert(part->source->hash);
        if (discards(part)) visit(part.arg(0), keep);
        return part->has_loads && !discards(part);
      };
      return visit(formula->body, keep);
    }
    // A branch that is not taken discards its operands.
    for (const Value& operand : std::span(operands).first(value.as<If>() ? 1 : operands.size()))
      kept_.insert(operand.node().hash);
  }

  void note(const Value& value, const Expr& status) {
    const Axes& axes = value.as<Compute>()->axes;
    if (kept_.contains(value.node().hash)) {
      total_ = worse(total_, worst_along({}, axes, status));
    } else {
      statuses_[value] = {.axes = axes, .body = status};
    }
  }

  void follow(const Value& value) {
    const Values& operands = value.node().operands;
    if (std::ranges::none_of(operands, [&](const Value& operand) { return statuses_.contains(operand); }))
      return;
    if (const auto* formula = value.as<Compute>()) {
      std::unordered_map<Expr, Expr> known;
      return note(value, worst_along(formula->axes, formula->reduced, status_behind(formula->body, known)));
    }
    const If& branch = *value.as<If>();
    for (size_t i = 1; i < operands.size(); ++i) {
      const auto found = statuses_.find(operands[i]);
      if (found == statuses_.end()) continue;
      const Expr status = worst_along({}, found->second.axes, found->second.body);
      total_ = worse(total_, select(operands[0](), takes_input(branch.yes, i - 1) ? status : clean(),
                                    takes_input(branch.no, i - 1) ? status : clean()));
    }
  }

  /// The worst status of the elements that `expr` depends on.
  Expr status_behind(const Expr& expr, std::unordered_map<Expr, Expr>& known) const {
    if (!expr->has_loads) return clean();
    if (const auto found = known.find(expr); found != known.end()) return found->second;
    const auto of = [&](const Expr& part) { return status_behind(part, known); };
    Expr status = clean();
    if (expr.op() == Op::Select) {
      status = worse(of(expr.arg(0)), select(expr.arg(0), of(expr.arg(1)), of(expr.arg(2))));
    } else {
      for (const Expr& arg : expr.args()) status = worse(status, of(arg));
      if (expr.op() == Op::Load && statuses_.contains(loaded(expr)))
        status = worse(status, inlined(statuses_.at(loaded(expr)), expr.args()));
    }
    return known[expr] = status;
  }

  Nodes nodes_;
  /// The nodes that reach an output by a way on which nothing is discarded.
  std::unordered_set<Hash> kept_;
  /// For the other nodes, a formula for the status on each element.
  std::unordered_map<Value, Compute> statuses_;
  Expr total_;
};

/// Whether a status follows from small constants, and is clean.
bool always_passes(const Value& status) {
  constexpr int64_t kMostElements = 1 << 16;
  const bool is_constant = std::ranges::all_of(topological_order({status}), [](const auto& node) {
    const Value value(node);
    const auto* formula = value.as<Compute>();
    if (formula ? formula->body->has_symbols || !node->steps.empty() : !value.as<Constant>()) return false;
    const Expr size = product(value.shape()) * (formula ? points(formula->reduced) : 1);
    return size.as_integer().value_or(INT64_MAX) <= kMostElements;
  });
  return is_constant && evaluate({{}, {status}}, {})[0].integer(0) == 0;
}

/// Removes the checks of one graph. Loops and branches pass the statuses of their bodies on as results.
class CheckLowering {
 public:
  explicit CheckLowering(const Graph& graph) : result{graph} {
    Propagation propagation(graph);
    Values roots = graph.outputs;
    for (size_t place = 0; place < propagation.nodes().size(); ++place) {
      const Value value(propagation.nodes()[place]);
      for (const IndexCheck& check : checks_of(value)) {
        const Value status = compute({}, propagation.conclude(place, check));
        if (contains(roots, status) || always_passes(status)) continue;
        label({status}, value.node().origin);
        roots.push_back(status);
        result.sites.push_back({value.node().origin, check.size});
      }
    }
    roots = rewrite_graph(roots, [&](const Value& value) { return without_checks(value); });
    const auto end = roots.begin() + std::ssize(graph.outputs);
    result.graph.outputs = {roots.begin(), end};
    statuses.insert(statuses.begin(), end, roots.end());
  }

  CheckedGraph result;
  /// A scalar for each site.
  Values statuses;

 private:
  Value without_checks(const Value& value) {
    const Node& node = value.node();
    if (!checks_of(value).empty()) {
      Node::Operation operation = node.operation;
      (value.as<Compute>() ? std::get<Compute>(operation).checks : std::get<Scatter>(operation).checks)
          .clear();
      return make_node(std::move(operation), node.operands, node.types)[0];
    }
    if (!value.as<Loop>() && !value.as<If>()) return value;
    if (!rebuilt_.contains(node.hash))
      rebuilt_[node.hash] = value.as<Loop>() ? lower(*value.as<Loop>(), node) : lower(*value.as<If>(), node);
    return rebuilt_.at(node.hash)[value.result()];
  }

  Values lower(Loop loop, const Node& node) {
    const CheckLowering body(loop.body);
    Values operands = node.operands;
    std::vector<TensorType> types = node.types;
    loop.body = body.result.graph;
    const int first = loop.carried;
    for (const Value& status : body.statuses) {
      const Value earlier = input("", status.type());
      const int place = loop.carried++;
      loop.body.inputs.insert(loop.body.inputs.begin() + place, earlier);
      loop.body.outputs.insert(loop.body.outputs.begin() + place, compute({}, max(earlier(), status())));
      operands.insert(operands.begin() + place, compute({}, clean()));
      types.insert(types.begin() + place, status.type());
    }
    return take_statuses(make_node(loop, operands, types), first, body.result.sites);
  }

  Values lower(const If& branch, const Node& node) {
    const CheckLowering yes(branch.yes), no(branch.no);
    If both{yes.result.graph, no.result.graph};
    std::vector<TensorType> types = node.types;
    std::vector<CheckedGraph::Site> sites;
    for (const CheckLowering* side : {&yes, &no}) {
      for (const Value& status : side->statuses) {
        both.yes.outputs.push_back(side == &yes ? status : compute({}, clean()));
        both.no.outputs.push_back(side == &no ? status : compute({}, clean()));
        types.push_back(status.type());
      }
      append(sites, side->result.sites);
    }
    return take_statuses(make_node(both, node.operands, types), std::ssize(node.types), sites);
  }

  /// Removes a status for each site from a node's results, starting at `first`.
  Values take_statuses(Values results, int64_t first, const std::vector<CheckedGraph::Site>& sites) {
    const auto begin = results.begin() + first, end = begin + std::ssize(sites);
    statuses.insert(statuses.end(), begin, end);
    append(result.sites, sites);
    results.erase(begin, end);
    return results;
  }

  std::unordered_map<Hash, Values> rebuilt_;
};

}  // namespace

CheckedGraph lower_index_checks(const Graph& graph) {
  if (!has_checks(graph)) return {graph};
  CheckLowering lowering(graph);
  std::vector<Expr> statuses;
  for (const Value& status : lowering.statuses) statuses.push_back(status());
  if (statuses.empty()) return lowering.result;
  label({lowering.result.graph.outputs.emplace_back(from_elements(DType::UInt32, statuses))},
        lowering.result.sites[0].layer);
  return lowering.result;
}

void require_indices_in_range(std::span<const CheckedGraph::Site> sites, const Tensor& statuses,
                              std::span<const int64_t> symbols) {
  for (int64_t i = 0; i < std::ssize(sites); ++i) {
    if (statuses.integer(i) == 0) continue;
    if (sites[i].size.is(kLargestIndex))
      fail("layer '{}': an integer has reached 2^30, and the device has no 64-bit integers; choose another",
           printable(sites[i].layer));
    const int64_t index = statuses.integer(i) - kBias;
    fail("layer '{}': the index {}{} is out of range for an axis of size {}", printable(sites[i].layer),
         index, std::abs(index) == kLargestIndex ? " or beyond" : "", evaluate_size(sites[i].size, symbols));
  }
}

}  // namespace gingham::ir
