#include "frontend/tile/lower.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "frontend/ops/elementwise.h"
#include "frontend/ops/shape.h"
#include "frontend/tile/domain.h"
#include "frontend/tile/functions.h"
#include "frontend/tile/terms.h"
#include "ir/build.h"
#include "support/containers.h"

namespace gingham::frontend::tile {
namespace {

using ir::Dims;
using ir::Expr;
using ir::Reducer;
using ir::Value;
using ir::Values;
using Kind = Node::Kind;

/// Gives an Error from the shared operations a place in the text.
Value located(const Term& term, const std::function<Value()>& build) {
  try {
    return build();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail_at(term->position, "{}", error.what());
  }
}

int64_t bounded(int64_t factor, const Term& where) {
  if (std::abs(factor) > ir::Symbols::kLargest) fail_at(where->position, "this is too large for an index");
  return factor;
}

Affine scaled(Affine affine, int64_t factor, const Term& where) {
  for (auto& [index, coefficient] : affine.coefficients) coefficient = bounded(coefficient * factor, where);
  std::erase_if(affine.coefficients, [](const auto& entry) { return entry.second == 0; });
  affine.constant = affine.constant * factor;
  return affine;
}

Affine added(const Affine& a, const Affine& b, const Term& where) {
  const int64_t common = bounded(std::lcm(a.denominator, b.denominator), where);
  Affine sum = scaled(a, common / a.denominator, where);
  const Affine other = scaled(b, common / b.denominator, where);
  for (const auto& [index, coefficient] : other.coefficients) sum.coefficients[index] += coefficient;
  return scaled({sum.coefficients, sum.constant + other.constant, common}, 1, where);
}

bool is_size(const Affine& affine) { return affine.coefficients.empty() && affine.denominator == 1; }

class Lowering {
 public:
  Lowering(const Terms& parameters, const Values& inputs) {
    for (const Value& input : inputs) {
      if (input.dtype() == DType::Float64) dtype_ = DType::Float64;
    }
    for (size_t i = 0; i < inputs.size(); ++i) bind(parameters[i], inputs[i]);
    // A size may be a formula of others, wherever those come from.
    for (size_t i = 0; i < inputs.size(); ++i) check_sizes(parameters[i], inputs[i]);
  }

  Value tensor(const Term& term) {
    if (!tensors_.contains(term.get())) tensors_.emplace(term.get(), make_tensor(term));
    return tensors_.at(term.get());
  }

 private:
  /// What is known of one contraction while it is read.
  struct Statement {
    Terms indices;
    std::map<const Node*, Affine> forms;
    /// For each Load, a bound for each axis.
    std::vector<std::pair<Term, std::vector<Bound>>> loads;
    std::set<const Node*> seen;
    Domain domain;
    std::map<const Node*, Expr> elements;
  };

  void bind(const Term& parameter, const Value& input) {
    if (parameter->shaped && parameter->operands.size() != input.rank()) {
      fail_at(parameter->position, "'{}' must have {} axes, but has the shape {}", parameter->name,
              parameter->operands.size(), ops::describe(input.shape()));
    }
    for (int axis = 0; const Term& size : parameter->operands) {
      if (size->kind == Kind::Size) sizes_.emplace(size.get(), input.dim(axis));
      ++axis;
    }
    tensors_[parameter.get()] = ops::cast(input, dtype_);
  }

  void check_sizes(const Term& parameter, const Value& input) {
    for (int axis = 0; axis < parameter->operands.size(); ++axis) {
      const Term& declared = parameter->operands[axis];
      if (ir::holds(ir::eq(size(declared), input.dim(axis)))) continue;
      fail_at(parameter->position, "axis {} of '{}' must have the size {}{}, but its shape is {}", axis,
              parameter->name, declared->kind == Kind::Size ? declared->name + " = " : "",
              ir::size_hint(size(declared)), ops::describe(input.shape()));
    }
  }

  Expr size(const Term& term) {
    Statement none;
    const Affine form = affine(term, none);
    if (!none.indices.empty())
      fail_at(term->position, "a size cannot depend on the index '{}'", none.indices[0]->name);
    return form.constant;
  }

  Affine affine(const Term& term, Statement& statement) {
    if (!statement.forms.contains(term.get()))
      statement.forms.emplace(term.get(), make_affine(term, statement));
    return statement.forms.at(term.get());
  }

  Affine make_affine(const Term& term, Statement& statement) {
    if (term->kind == Kind::Index) {
      statement.indices.push_back(term);
      return {{{static_cast<int>(statement.indices.size()) - 1, 1}}};
    }
    if (term->kind == Kind::Size) {
      if (!sizes_.contains(term.get())) fail_at(term->position, "no input gives the size '{}'", term->name);
      return {{}, sizes_.at(term.get())};
    }
    if (term->kind == Kind::Number && term->number == std::trunc(term->number)) {
      return {{}, bounded(static_cast<int64_t>(std::clamp(term->number, -1e18, 1e18)), term)};
    }
    const std::string_view name = term->kind == Kind::Apply ? std::string_view(term->name) : "";
    if (name == "neg") return scaled(affine(term->operands[0], statement), -1, term);
    if (name.empty() || term->operands.size() != 2)
      fail_at(term->position, "indices and sizes are made of integers, sizes and indices");
    Affine a = affine(term->operands[0], statement), b = affine(term->operands[1], statement);
    if (name == "+" || name == "-") return added(a, name == "+" ? b : scaled(b, -1, term), term);
    if (name == "/" && is_size(b) && !ir::holds(b.constant > 0))
      fail_at(term->position, "the divisor must be positive");
    if (is_size(a) && is_size(b) && (name == "*" || name == "/" || name == "min" || name == "max")) {
      return {{}, apply_function(name, {a.constant, b.constant})};
    }
    if (name == "*" && is_size(a)) std::swap(a, b);
    if (!is_size(b) || (name != "*" && name != "/")) {
      fail_at(term->position, "an index can only be added to another, or multiplied or divided by a size");
    }
    const int64_t factor = bounded(ir::fixed(b.constant), term);
    if (name == "*") return scaled(a, factor, term);
    a.denominator = bounded(a.denominator * factor, term);
    return a;
  }

  Value make_tensor(const Term& term) {
    switch (term->kind) {
      case Kind::Number: return ir::compute({}, Expr::real(dtype_, term->number));
      case Kind::Size: return ops::full(dtype_, {}, size(term));
      case Kind::Contraction: return contract(term);
      case Kind::Apply: return apply(term);
      case Kind::Input: fail_at(term->position, "'{}' is not among the function's inputs", term->name);
      default: fail_at(term->position, "indices and elements can be used only in a contraction");
    }
  }

  Value apply(const Term& term) {
    if (term->name == "reshape") {
      const Value x = tensor(term->operands[0]);
      Dims shape;
      for (size_t i = 1; i < term->operands.size(); ++i) shape.push_back(size(term->operands[i]));
      return located(term, [&] { return ops::reshape(x, shape); });
    }
    Values operands;
    for (const Term& operand : term->operands) operands.push_back(tensor(operand));
    return located(term, [&] {
      return ops::elementwise(operands,
                              [&](const std::vector<Expr>& x) { return apply_function(term->name, x); });
    });
  }

  /// Notes the indices and the loads of a contraction's term.
  void survey(const Term& term, Statement& statement) {
    if (!statement.seen.insert(term.get()).second) return;
    if (term->kind == Kind::Index) affine(term, statement);
    if (term->kind == Kind::Apply && term->name != "reshape") {
      for (const Term& operand : term->operands) survey(operand, statement);
    }
    if (term->kind != Kind::Load) return;
    const Value source = tensor(term->operands[0]);
    if (source.rank() + 1 != term->operands.size()) {
      fail_at(term->position, "'{}' has {} axes, but is given {} indices", term->name, source.rank(),
              term->operands.size() - 1);
    }
    std::vector<Bound> bounds;
    for (int axis = 0; axis < source.rank(); ++axis) {
      bounds.push_back({affine(term->operands[axis + 1], statement), source.dim(axis)});
    }
    statement.loads.emplace_back(term, std::move(bounds));
  }

  Expr element(const Term& term, Statement& statement) {
    if (!statement.elements.contains(term.get()))
      statement.elements.emplace(term.get(), make_element(term, statement));
    return statement.elements.at(term.get());
  }

  Expr make_element(const Term& term, Statement& statement) {
    const auto index = [&](const Term& formula) {
      return statement.domain.value(affine(formula, statement));
    };
    std::vector<Expr> operands;
    if (term->kind == Kind::Number) return Expr::real(dtype_, term->number);
    if (term->kind == Kind::Index || term->kind == Kind::Size) return ir::cast(dtype_, index(term));
    if (term->kind == Kind::Load) {
      for (size_t i = 1; i < term->operands.size(); ++i) operands.push_back(index(term->operands[i]));
      return tensor(term->operands[0]).at(operands);
    }
    if (term->kind == Kind::Apply && term->name != "reshape") {
      for (const Term& operand : term->operands) operands.push_back(element(operand, statement));
      return apply_function(term->name, operands);
    }
    if (tensor(term).rank() > 0) {
      fail_at(term->position, "'{}' has axes, so it needs indices inside a contraction", term->name);
    }
    return tensor(term)();
  }

  Value contract(const Term& term) {
    const Contraction& contraction = term->contraction;
    if (contraction.indices.size() != contraction.sizes.size()) {
      fail_at(term->position, "the result has {} indices, but {} sizes", contraction.indices.size(),
              contraction.sizes.size());
    }
    Statement statement;
    std::vector<Bound> results, constraints;
    for (size_t axis = 0; axis < contraction.sizes.size(); ++axis) {
      results.push_back({affine(contraction.indices[axis], statement), size(contraction.sizes[axis])});
      if (ir::holds(~ir::inside({results.back().size}, {ir::Symbols::kLargest}))) {
        fail_at(contraction.sizes[axis]->position, "this size comes to {}",
                ir::size_hint(results.back().size));
      }
    }
    survey(contraction.term, statement);
    for (const Constraint& constraint : contraction.constraints) {
      constraints.push_back({affine(constraint.index, statement), size(constraint.bound)});
    }
    std::vector<Bound> others = constraints;
    for (const auto& [load, bounds] : statement.loads) append(others, bounds);
    const Domain& domain = statement.domain = solve(statement.indices, results, others);

    Expr valid = domain.reaches;
    for (const Bound& bound : others) valid = valid & domain.satisfies(bound);
    if (!contraction.reducer) require_single_terms(term, statement.indices, domain, results, others, valid);

    const Reducer reducer = contraction.reducer.value_or(Reducer::Max);
    Value result = combine_terms(domain, reducer, element(contraction.term, statement), valid);

    const bool all_reached = valid.is(1) && ir::holds(ir::product(ir::extents(domain.reduced)) > 0);
    if (!all_reached && (reducer != Reducer::Sum || contraction.otherwise)) {
      const Value otherwise = contraction.otherwise ? tensor(contraction.otherwise) : ops::zeros(dtype_, {});
      result = located(term, [&] {
        return ops::where(combine_terms(domain, Reducer::Max, true, valid), result,
                          ops::broadcast_to(otherwise, result.shape()));
      });
    }
    ir::label({result}, term->name);
    return result;
  }

  DType dtype_ = DType::Float32;
  std::map<const Node*, Expr> sizes_;
  std::map<const Node*, Value> tensors_;
};

TensorInfo describe(const Term& input) {
  if (input->kind != Kind::Input) fail("an input of a function must be made by input()");
  TensorInfo info{input->name};
  if (!input->shaped) return info;
  info.shape.emplace();
  for (const Term& size : input->operands) {
    const bool given =
        size->kind == Kind::Number && size->number >= 0 && size->number <= ir::Symbols::kLargest;
    info.shape->push_back(given ? static_cast<int64_t>(size->number) : -1);
    info.size_names.push_back(size->kind == Kind::Size ? size->name : "");
  }
  return info;
}

}  // namespace

Model make_model(Function function) {
  Model model;
  model.info.name = "function";
  model.info.format = "Tile";
  for (const Term& input : function.inputs) model.info.inputs.push_back(describe(input));
  for (const std::string& name : function.output_names) {
    model.info.outputs.push_back({name});
    model.info.layers.push_back({name, "Tile"});
  }
  model.tile = std::make_shared<const Function>(function);
  model.lower = [function = std::move(function)](ir::Trace& trace) {
    Lowering lowering(function.inputs, trace.inputs());
    Values outputs;
    for (size_t i = 0; i < function.outputs.size(); ++i) {
      ir::label({outputs.emplace_back(lowering.tensor(function.outputs[i]))}, function.output_names[i]);
    }
    return outputs;
  };
  return model;
}

}  // namespace gingham::frontend::tile
