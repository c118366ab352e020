// Tile functions: a list of terms, each after those that it is made of.

#include <array>

#include "frontend/gingham_file/record.h"
#include "frontend/tile/functions.h"
#include "frontend/tile/lower.h"
#include "support/fail.h"

namespace gingham::frontend::gingham_file {
namespace {

namespace syntax = frontend::tile;
using Dict = Datum::Dict;
using Kind = syntax::Node::Kind;
using syntax::Term;
using syntax::Terms;

template <typename T, size_t N>
using Names = std::array<std::pair<T, const char*>, N>;

constexpr Names<Kind, 7> kKinds{{{Kind::Number, "number"},
                                 {Kind::Size, "size"},
                                 {Kind::Index, "index"},
                                 {Kind::Input, "input"},
                                 {Kind::Apply, "apply"},
                                 {Kind::Load, "load"},
                                 {Kind::Contraction, "contraction"}}};
constexpr Names<std::optional<ir::Reducer>, 5> kReducers{{{std::nullopt, "assign"},
                                                          {ir::Reducer::Sum, "sum"},
                                                          {ir::Reducer::Product, "product"},
                                                          {ir::Reducer::Max, "max"},
                                                          {ir::Reducer::Min, "min"}}};

template <typename T, size_t N>
const char* name_in(const Names<T, N>& names, const T& wanted) {
  for (const auto& [value, name] : names) {
    if (value == wanted) return name;
  }
  bug("each part of a Tile function has a name in files");
}

template <typename T, size_t N>
T value_in(const Names<T, N>& names, const Setting& wanted) {
  for (const auto& [value, name] : names) {
    if (wanted.is(name)) return value;
  }
  fail("'{}' in a Tile function needs a newer Gingham", wanted.text());
}

class Writer {
 public:
  Datum::List add(const Terms& list) {
    return list_of(list, [&](const Term& term) { return add(term); });
  }

  Datum::List terms;

 private:
  int add(const Term& term) {
    if (const auto found = positions_.find(term); found != positions_.end()) return found->second;
    Dict record{{"kind", name_in(kKinds, term->kind)},
                {"name", term->name},
                {"operands", add(term->operands)},
                {"line", term->position.line},
                {"column", term->position.column},
                {"number", term->number},
                {"shaped", term->shaped}};
    if (term->kind == Kind::Contraction) {
      const syntax::Contraction& contraction = term->contraction;
      record["reducer"] = name_in(kReducers, contraction.reducer);
      record["indices"] = add(contraction.indices);
      record["sizes"] = add(contraction.sizes);
      record["term"] = add(contraction.term);
      record["constraints"] = list_of(contraction.constraints, [&](const syntax::Constraint& constraint) {
        return add(Terms{constraint.index, constraint.bound});
      });
      if (contraction.otherwise) record["otherwise"] = add(contraction.otherwise);
    }
    terms.emplace_back(std::move(record));
    return positions_[term] = static_cast<int>(terms.size()) - 1;
  }

  std::map<Term, int> positions_;
};

Terms terms_at(const Terms& earlier, const Setting& positions) {
  Terms terms;
  for (const Setting& position : positions.items()) terms.push_back(item_at(earlier, position));
  return terms;
}

Term term_from(const Setting& record, const Terms& earlier) {
  syntax::Node node{value_in(kKinds, record["kind"]),
                    record["name"].text(),
                    terms_at(earlier, record["operands"]),
                    {record["line"].integer(), record["column"].integer()},
                    record["number"].real(),
                    record["shaped"].flag()};
  if (node.kind == Kind::Apply) syntax::check_call(node.name, node.operands.size(), node.position);
  if (node.kind == Kind::Load && node.operands.empty()) record["operands"].reject("a tensor and its indices");
  if (node.kind == Kind::Contraction) {
    node.contraction = {terms_at(earlier, record["indices"]), terms_at(earlier, record["sizes"]),
                        value_in(kReducers, record["reducer"]), item_at(earlier, record["term"])};
    for (const Setting& pair : record["constraints"].items())
      node.contraction.constraints.push_back({item_at(earlier, pair.at(0)), item_at(earlier, pair.at(1))});
    if (record["otherwise"]) node.contraction.otherwise = item_at(earlier, record["otherwise"]);
  }
  return syntax::make_term(std::move(node));
}

}  // namespace

Dict record_of(const syntax::Function& function) {
  Writer writer;
  Dict record{{"inputs", writer.add(function.inputs)},
              {"outputs", writer.add(function.outputs)},
              {"output_names", list_of(function.output_names, std::identity())}};
  record["terms"] = std::move(writer.terms);
  return record;
}

Model tile_from(const Setting& record) {
  Terms terms;
  for (const Setting& term : record["terms"].items()) terms.push_back(term_from(term, terms));
  syntax::Function function{terms_at(terms, record["inputs"]), terms_at(terms, record["outputs"])};
  for (size_t i = 0; i < function.outputs.size(); ++i)
    function.output_names.push_back(record["output_names"].at(i).text());
  return syntax::make_model(std::move(function));
}

}  // namespace gingham::frontend::gingham_file
