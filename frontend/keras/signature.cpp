#include "frontend/keras/signature.h"

#include <algorithm>

#include "frontend/keras/json.h"
#include "frontend/layers/catalog.h"
#include "support/containers.h"

namespace gingham::frontend::keras {
namespace {

std::string_view python_name(std::string_view parameter) { return parameter.substr(0, parameter.find(':')); }

}  // namespace

const layers::Kind* spelled_like(std::string_view function) {
  std::string wanted(function);
  std::erase(wanted, '_');
  for (const layers::Kind& kind : layers::catalog()) {
    if (kind.operation && lower_case(kind.name) == wanted) return &kind;
  }
  return nullptr;
}

std::optional<Signature> find_signature(std::span<const Signature> table, std::string_view name) {
  for (Signature row : table) {
    if (!contains(words(row.names), name)) continue;
    if (!row.operation.empty()) return row;
    const layers::Kind* kind = spelled_like(name.substr(name.rfind('.') + 1));
    if (!kind) break;
    row.operation = kind->name;
    return row;
  }
  return {};
}

Datum::Dict translate_keywords(const Signature& signature, const Datum::Dict& keywords) {
  const std::vector<std::string_view> parameters = words(signature.parameters);
  Datum::Dict translated = *parse_json(signature.defaults, "a default").as<Datum::Dict>();
  for (const auto& [key, value] : keywords) {
    const Setting given(key, value);
    if ((!given && key != "slice_spec") || given.is("NHWC")) continue;
    const auto* found = find_by(parameters, key, python_name);
    const std::string name(found ? found->substr(found->find(':') + 1) : key);
    translated[name] = given.is("NCHW") ? Datum("channels_first") : value;
  }
  return translated;
}

layers::ExpressionStep bind_arguments(const Signature& signature, Datum::List arguments,
                                      Datum::Dict keywords) {
  const std::vector<std::string_view> parameters = words(signature.parameters);
  layers::ExpressionStep step{std::string(signature.operation)};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view name = python_name(parameters[std::min(i, parameters.size() - 1)]);
    if (name == "*") {
      step.arguments.push_back(std::move(arguments[i]));
    } else if (i >= parameters.size() || !keywords.emplace(name, std::move(arguments[i])).second) {
      fail("it gives {} arguments to a function that takes only: {}", arguments.size(), signature.parameters);
    }
  }
  if (parameters.back() != "*") {
    auto first = keywords.extract(std::string(python_name(parameters[0])));
    if (!first) fail("it calls {} without its first argument", signature.operation);
    step.arguments.push_back(std::move(first.mapped()));
  }
  step.keywords = translate_keywords(signature, keywords);
  return step;
}

}  // namespace gingham::frontend::keras
