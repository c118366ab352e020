#include <gingham/tile.h>

#include "frontend/tile/functions.h"
#include "frontend/tile/lower.h"
#include "frontend/tile/parse.h"
#include "support/containers.h"
#include "support/fail.h"

namespace gingham::tile {
namespace {

namespace syntax = frontend::tile;
using Kind = syntax::Node::Kind;

syntax::Terms nodes(const Terms& terms) { return map_to_vector(terms, &Term::node); }

Term contract(std::optional<ir::Reducer> reducer, const Terms& indices, const Terms& sizes, const Term& term,
              const ContractionOptions& options) {
  syntax::Contraction contraction{nodes(indices), nodes(sizes), reducer, term.node()};
  for (const syntax::Term& constraint : nodes(options.where)) {
    if (constraint->kind != Kind::Apply || constraint->name != "<")
      fail("a constraint must be 'index < size'");
    contraction.constraints.push_back({constraint->operands[0], constraint->operands[1]});
  }
  if (options.otherwise) contraction.otherwise = options.otherwise->node();
  return Term(
      syntax::make_term({.kind = Kind::Contraction, .name = "contraction", .contraction = contraction}));
}

Model to_model(syntax::Function function) {
  return {std::make_shared<const frontend::Model>(syntax::make_model(std::move(function))), ""};
}

}  // namespace

Term::Term(double number) : node_(syntax::make_term({.number = number})) {}

Term Term::at(const Terms& indices) const {
  syntax::Terms operands = nodes(indices);
  operands.insert(operands.begin(), node_);
  return Term(syntax::make_term({Kind::Load, node_->name, std::move(operands)}));
}

Size::Size(std::string name) : Term(syntax::make_term({Kind::Size, std::move(name)})) {}

Index::Index(std::string name) : Term(syntax::make_term({Kind::Index, std::move(name)})) {}

Term input(std::string name, const std::optional<Terms>& shape) {
  return Term(syntax::make_term({.kind = Kind::Input,
                                 .name = std::move(name),
                                 .operands = nodes(shape.value_or(Terms{})),
                                 .shaped = shape.has_value()}));
}

Term call(std::string name, const Terms& operands) {
  syntax::check_call(name, operands.size(), {});
  return Term(syntax::make_term({Kind::Apply, std::move(name), nodes(operands)}));
}

Term sum(const Terms& indices, const Terms& sizes, const Term& term, const ContractionOptions& options) {
  return contract(ir::Reducer::Sum, indices, sizes, term, options);
}

Term product(const Terms& indices, const Terms& sizes, const Term& term, const ContractionOptions& options) {
  return contract(ir::Reducer::Product, indices, sizes, term, options);
}

Term maximum(const Terms& indices, const Terms& sizes, const Term& term, const ContractionOptions& options) {
  return contract(ir::Reducer::Max, indices, sizes, term, options);
}

Term minimum(const Terms& indices, const Terms& sizes, const Term& term, const ContractionOptions& options) {
  return contract(ir::Reducer::Min, indices, sizes, term, options);
}

Term assign(const Terms& indices, const Terms& sizes, const Term& term, const ContractionOptions& options) {
  return contract(std::nullopt, indices, sizes, term, options);
}

Model function(const Terms& inputs, const std::vector<Output>& outputs) {
  syntax::Function function{nodes(inputs)};
  for (const Output& output : outputs) {
    function.outputs.push_back(output.tensor.node());
    function.output_names.push_back(output.name);
  }
  return to_model(std::move(function));
}

Model parse(std::string_view text) { return to_model(syntax::parse(text)); }

}  // namespace gingham::tile
