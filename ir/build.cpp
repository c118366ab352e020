#include "ir/build.h"

#include <algorithm>

#include "ir/elements.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::ir {
namespace {

/// The same extents under the identities 0, 1, 2 and so on, so that equal formulas give equal nodes.
Axes numbered(const Axes& axes) {
  Axes result;
  for (const Axis& axis : axes) result.emplace_back(std::ssize(result), axis.extent());
  return result;
}

Expr storable(const Expr& element) {
  return element.type() == DType::Index ? cast(DType::Int64, element) : element;
}

/// The checks that may fail, over the numbered axes.
IndexChecks open_checks(const IndexChecks& checks, const Axes& axes) {
  IndexChecks open;
  for (IndexCheck check : checks) {
    check.index = substitute(check.index, axes, position(numbered(axes)));
    const Expr passes = check.passes();
    if (passes->has_loads || passes->variables != 0 || !holds(passes)) open.push_back(check);
  }
  return open;
}

Value make_compute(const Axes& axes, const Axes& reduced, std::optional<Reducer> reducer, const Expr& body,
                   const IndexChecks& checks = {}) {
  const Axes all = axes + reduced;
  const Axes renamed = numbered(all);
  const auto middle = renamed.begin() + std::ssize(axes);
  Compute compute{{renamed.begin(), middle},
                  {middle, renamed.end()},
                  reducer,
                  substitute(storable(body), all, position(renamed)),
                  open_checks(checks, all)};
  const DType term = compute.body.type();
  return make_node(std::move(compute), {},
                   {{reducer ? result_of(identity(*reducer, term)).type() : term, extents(axes)}})[0];
}

Expr choose_element(std::span<const Expr> elements, const Expr& index, int64_t first) {
  if (elements.size() == 1) return elements[0];
  const size_t half = elements.size() / 2;
  const int64_t middle = first + static_cast<int64_t>(half);
  return select(index < middle, choose_element(elements.first(half), index, first),
                choose_element(elements.subspan(half), index, middle));
}

int checked_axis(const Value& x, int axis) {
  x.dim(axis);
  return axis < 0 ? axis + x.rank() : axis;
}

Values placeholders(const Values& values) {
  return map_to_vector(values, [&](const Value& value) { return input("", value.type()); });
}

/// Closes a body over the outer values that it uses: each becomes one more input, and is added to `operands`.
/// Constants, and what follows from them alone, stay inside, where they can be folded and packed.
void close_over(Graph& body, const std::optional<Expr>& step, Values& operands) {
  enum class Place { Constant, Outside, Inside };
  std::unordered_map<Hash, Place> places;
  for (const Value& parameter : body.inputs) places[parameter.node().hash] = Place::Inside;
  ValueMap captured;
  const auto capture = [&](const Value& value) {
    if (places.at(value.node().hash) != Place::Outside || captured.contains(value)) return;
    operands.push_back(value);
    body.inputs.push_back(captured[value] = input("", value.type()));
  };
  for (const auto& node : topological_order(body.outputs)) {
    const bool varies = std::holds_alternative<Input>(node->operation) || !node->steps.empty();
    Place place = varies ? Place::Outside : Place::Constant;
    if (step && contains(node->steps, *step)) place = Place::Inside;
    for (const Value& operand : node->operands) place = std::max(place, places.at(operand.node().hash));
    if (places.emplace(node->hash, place).first->second == Place::Inside)
      std::ranges::for_each(node->operands, capture);
  }
  std::ranges::for_each(body.outputs, capture);
  body.outputs = rewrite_graph(body.outputs, {}, captured);
}

void require_same_type(const Value& a, const Value& b, std::string_view what) {
  bool same = a.dtype() == b.dtype() && a.rank() == b.rank();
  for (int i = 0; same && i < a.rank(); ++i) same = holds(eq(a.dim(i), b.dim(i)));
  if (!same) fail("{}: {} and {}", what, to_string(a.type()), to_string(b.type()));
}

void require_flag(const Value& value) {
  if (value.dtype() != DType::Bool || value.rank() != 0) {
    fail("a condition must be a bool scalar, not {}", to_string(value.type()));
  }
}

}  // namespace

Value input(std::string name, TensorType type, Input::Role role) {
  return make_node(Input{std::move(name), role}, {}, {std::move(type)})[0];
}

Value constant(Tensor tensor) {
  TensorType type{tensor.dtype(), to_dims(tensor.shape())};
  return make_node(Constant{std::move(tensor)}, {}, {std::move(type)})[0];
}

Value compute(const Axes& axes, const Expr& body, const IndexChecks& checks) {
  const Value result = make_compute(axes, {}, {}, body, checks);
  const Compute& copy = *result.as<Compute>();
  if (copy.body.op() == Op::Load && copy.checks.empty()) {
    const Value source = loaded(copy.body);
    if (source.shape() == result.shape() && source.at(position(copy.axes)) == copy.body) return source;
  }
  return result;
}

Value compute(const Axes& axes, const Reduction& reduction) {
  const Expr term = storable(reduction.term);
  Axes reduced;
  Dims point;
  for (const Axis& axis : reduction.axes)
    point.push_back(axis.extent().is(1) ? Expr(0) : Expr(reduced.emplace_back(axis)));
  const Expr body = substitute(term, reduction.axes, point);
  if (points(reduced).is(0)) return compute(axes, result_of(identity(reduction.reducer, term.type())));
  if (reduced.empty()) return compute(axes, result_of(lift(reduction.reducer, body, 0)));
  return make_compute(axes, reduced, reduction.reducer, body);
}

Value from_elements(DType dtype, const std::vector<Expr>& elements) {
  std::vector<Expr> typed;
  for (const Expr& element : elements) typed.push_back(cast(dtype, element));
  if (std::ranges::any_of(typed, [](const Expr& element) { return element.op() != Op::Literal; })) {
    const Axis i(std::ssize(typed));
    return compute({i}, choose_element(typed, i, 0));
  }
  Tensor tensor(dtype, {std::ssize(typed)});
  for (int64_t i = 0; i < tensor.size(); ++i) set_element(tensor, i, typed[i]->value);
  return constant(std::move(tensor));
}

Value scatter(const Value& base, const Axes& axes, const Dims& index, const Expr& update,
              std::optional<Reducer> reducer, const IndexChecks& checks) {
  if (index.size() != base.rank()) {
    fail("a tensor of shape {} takes {} indices, not {}", to_string(base.shape()), base.rank(), index.size());
  }
  Scatter scatter{numbered(axes), {}, {}, reducer, open_checks(checks, axes)};
  Rewriter rename = substitution(axes, position(scatter.axes));
  for (const Expr& coordinate : index) scatter.index.push_back(rename(cast(DType::Index, coordinate)));
  scatter.update = rename(cast(base.dtype(), update));
  return make_node(std::move(scatter), {base}, {base.type()})[0];
}

Value scan(const Value& x, int axis, Reducer reducer) {
  const DType dtype = result_of(identity(reducer, x.dtype())).type();
  return make_node(Scan{checked_axis(x, axis), reducer}, {x}, {{dtype, x.shape()}})[0];
}

Value argsort(const Value& x, int axis, bool descending) {
  return make_node(Sort{checked_axis(x, axis), descending}, {x}, {{DType::Int32, x.shape()}})[0];
}

Values loop(const Expr& trips, const Values& initial,
            const std::function<Values(const Expr& step, const Values& carried)>& body, bool conditional) {
  if (conditional) require_flag(initial.at(0));
  Loop loop{Axis(trips), {placeholders(initial), {}}, static_cast<int>(initial.size()), conditional};
  loop.body.outputs = body(loop.step, loop.body.inputs);
  invariant(loop.body.outputs.size() >= initial.size(), "a loop's body returns each carried value");
  std::vector<TensorType> types;
  for (const Value& output : loop.body.outputs) {
    if (types.size() < initial.size()) {
      require_same_type(initial[types.size()], output,
                        "a value that a loop carries changes its type or shape");
      types.push_back(initial[types.size()].type());
    } else {
      Dims& shape = types.emplace_back(output.type()).shape;
      shape.insert(shape.begin(), loop.step.extent());
    }
  }
  Values operands = initial;
  close_over(loop.body, loop.step, operands);
  return make_node(std::move(loop), std::move(operands), std::move(types));
}

Values branch(const Value& condition, const Values& operands, const std::function<Values(const Values&)>& yes,
              const std::function<Values(const Values&)>& no) {
  require_flag(condition);
  Graph both{placeholders(operands), {}};
  both.outputs = yes(both.inputs);
  const Values others = no(both.inputs);
  if (others.size() != both.outputs.size()) {
    fail("one branch gives {} results, and the other {}", both.outputs.size(), others.size());
  }
  std::vector<TensorType> types;
  for (size_t i = 0; i < others.size(); ++i) {
    require_same_type(both.outputs[i], others[i], "the branches give different types or shapes");
    types.push_back(both.outputs[i].type());
    both.outputs.push_back(others[i]);
  }
  Values all{condition};
  append(all, operands);
  close_over(both, {}, all);
  const auto middle = both.outputs.begin() + std::ssize(others);
  return make_node(
      If{{both.inputs, {both.outputs.begin(), middle}}, {both.inputs, {middle, both.outputs.end()}}},
      std::move(all), std::move(types));
}

Values host(std::string name, HostFunction function, const Values& operands,
            std::vector<TensorType> results) {
  return make_node(Host{std::move(name), std::move(function)}, operands, std::move(results));
}

}  // namespace gingham::ir
