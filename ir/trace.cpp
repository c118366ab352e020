#include "ir/trace.h"

#include <algorithm>
#include <unordered_set>

#include "ir/build.h"
#include "ir/elements.h"
#include "ir/reference.h"
#include "ir/transforms/rewrite.h"
#include "support/fail.h"

namespace gingham::ir {
namespace {

using Elements = std::optional<std::vector<Expr>>;

/// Shape arithmetic is small; anything larger is data.
constexpr int64_t kMostKnownElements = 1024;
constexpr int64_t kMostObservedElements = 1 << 20;

bool is_small(const Dims& shape) { return size_hint(product(shape)) <= kMostKnownElements; }

std::vector<Expr> with_integers_as_indices(std::vector<Expr> elements) {
  for (Expr& element : elements) {
    if (is_float(element.type()) || element.type() == DType::Bool) continue;
    element = element.op() == Op::Literal ? Expr(element->value.integer) : cast(DType::Index, element);
  }
  return elements;
}

/// The elements of a Compute whose operands are all known. An index out of range leaves them to the run,
/// which reports it.
Elements unroll(const Compute& compute, const std::unordered_map<Value, Elements>& known) {
  Rewriter look_up = load_replacement([&](const Value& value, const Dims& index) {
    if (!holds(inside(index, value.shape()))) return Expr::integer(value.dtype(), 0);
    return (*known.at(value))[fixed(flatten_index(index, value.shape()))];
  });
  const Axes all = compute.axes + compute.reduced;
  const Dims shape = to_dims(fixed(extents(all)));
  const auto at = [&](const Expr& expr, int64_t point) {
    return look_up(substitute(expr, all, unflatten_index(point, shape)));
  };
  const auto term = [&](int64_t point) { return at(compute.body, point); };
  const int64_t terms = fixed(product(extents(compute.reduced)));
  std::vector<Expr> elements(fixed(product(extents(compute.axes))));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    for (const IndexCheck& check : compute.checks) {
      if (!holds(at(check.passes(), i))) return {};
    }
    if (!compute.reducer) {
      elements[i] = term(i);
      continue;
    }
    State state = identity(*compute.reducer, compute.body.type());
    for (int64_t k = 0; k < terms; ++k)
      state = merge(*compute.reducer, state, lift(*compute.reducer, term(i * terms + k), k));
    elements[i] = result_of(state);
  }
  // A float is rounded where it is stored, as it would be on a device: a size may depend on the last digit.
  for (Expr& element : elements) {
    if (element.type() == DType::Float32) element = cast(DType::Float32, cast(DType::Float64, element));
  }
  return elements;
}

bool may_be_known(const Value& value) {
  if (!is_small(value.shape()) || !value.node().steps.empty()) return false;
  const Compute* compute = value.as<Compute>();
  return value.as<Constant>() ||
         (compute &&
          size_hint(product(value.shape()) * product(extents(compute->reduced))) <= kMostKnownElements);
}

}  // namespace

std::vector<Expr> literals(const Tensor& tensor) {
  std::vector<Expr> elements;
  for (int64_t i = 0; i < tensor.size(); ++i)
    elements.push_back(Expr::literal(tensor.dtype(), element_of(tensor, i)));
  return elements;
}

Trace::Trace(Values inputs, std::vector<Tensor> tensors)
    : inputs_(std::move(inputs)), tensors_(std::move(tensors)) {}

Trace::Trace(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
  for (const Tensor& tensor : tensors_) {
    inputs_.push_back(
        input(fmt::format("input {}", inputs_.size()), {tensor.dtype(), to_dims(tensor.shape())}));
  }
}

Elements Trace::known_elements(const Value& value) {
  // First see whether everything behind the value can be known, since unrolling it may fix symbols.
  Values order, pending{value};
  std::unordered_set<Value> seen;
  while (!pending.empty()) {
    const Value next = pending.back();
    const auto found = known_.find(next);
    if (found != known_.end() ? !found->second : !may_be_known(next)) return known_[value] = std::nullopt;
    if (found != known_.end()) {
      pending.pop_back();
    } else if (seen.insert(next).second) {
      std::ranges::copy_if(next.node().operands, std::back_inserter(pending), [&](const Value& operand) {
        return std::ranges::find(order, operand) == order.end();
      });
    } else {
      order.push_back(next);
      pending.pop_back();
    }
  }
  for (const Value& next : order) {
    const Constant* constant = next.as<Constant>();
    if (!known_.contains(next))
      known_[next] = constant ? literals(constant->tensor) : unroll(*next.as<Compute>(), known_);
    if (!known_.at(next)) return known_[value] = std::nullopt;
  }
  return with_integers_as_indices(*known_.at(value));
}

std::vector<Expr> Trace::elements(const Value& value) {
  if (auto known = known_elements(value)) return *known;
  if (const int64_t count = size_hint(product(value.shape())); count > kMostObservedElements) {
    fail("a tensor that decides a shape has {} elements, more than the limit of {}", count,
         kMostObservedElements);
  }
  std::vector<Expr> observed = observe(value);
  known_[value] = observed;
  return with_integers_as_indices(std::move(observed));
}

std::vector<Expr> Trace::observe(const Value& value) { return literals(evaluate_now({value})[0]); }

Values Trace::call_host(const std::string&, const HostFunction& function, const Values& operands) {
  Values results;
  for (Tensor& tensor : function(evaluate_now(operands))) results.push_back(constant(std::move(tensor)));
  return results;
}

void Trace::require_observable(const Values& values, const std::function<bool(const Value&)>& known) {
  for (const auto& node : topological_order(values)) {
    if (!node->steps.empty() || (std::holds_alternative<Input>(node->operation) && !known(Value(node)))) {
      fail("a size depends on a value inside a loop or a branch");
    }
  }
}

std::vector<Tensor> Trace::evaluate_now(const Values& values) const {
  const Graph whole{graph({}).inputs, values};
  require_observable(values, [&](const Value& input) { return std::ranges::count(whole.inputs, input) > 0; });
  std::vector<Tensor> tensors = tensors_;
  for (const StateVariable& state : states_) tensors.push_back(state.initial);
  return evaluate(whole, tensors);
}

Value Trace::read_state(const std::string& name, const Tensor& initial) {
  const auto found = std::ranges::find(states_, name, &StateVariable::name);
  if (found != states_.end()) return found->before;
  const Value before = input(name, {initial.dtype(), to_dims(initial.shape())});
  return states_.emplace_back(StateVariable{name, initial, before, before}).before;
}

void Trace::write_state(const std::string& name, const Value& value) {
  const auto found = std::ranges::find(states_, name, &StateVariable::name);
  invariant(found != states_.end(), "a state is read before it is written");
  invariant(value.dtype() == found->initial.dtype() && fixed(value.shape()) == found->initial.shape(),
            "a state keeps its type");
  found->after = value;
}

Graph Trace::graph(Values outputs) const {
  Graph graph{inputs_, std::move(outputs)};
  for (const StateVariable& state : states_) {
    graph.inputs.push_back(state.before);
    graph.outputs.push_back(state.after);
  }
  return graph;
}

}  // namespace gingham::ir
