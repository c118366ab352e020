#include "api/parameters.h"

#include <algorithm>

#include "support/fail.h"

namespace gingham {
namespace {

bool matches(const frontend::NamedWeight& weight, std::string_view name) {
  return weight.name == name || (name.ends_with('*') && is_float(weight.tensor.dtype()) &&
                                 weight.name.starts_with(name.substr(0, name.size() - 1)));
}

}  // namespace

std::vector<const frontend::NamedWeight*> choose_parameters(const frontend::Model& model,
                                                            const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::any_of(model.weights, [&](const auto& weight) { return matches(weight, name); }))
      continue;
    if (model.weights.empty()) fail("'{}' cannot be a parameter: the model has no weights", name);
    fail("no weight is called '{}'; the model's {} weights have names such as '{}'", name,
         model.weights.size(), model.weights[0].name);
  }
  std::vector<const frontend::NamedWeight*> chosen;
  for (const frontend::NamedWeight& weight : model.weights) {
    if (weight.is_parameter ||
        std::ranges::any_of(names, [&](const auto& name) { return matches(weight, name); }))
      chosen.push_back(&weight);
  }
  return chosen;
}

}  // namespace gingham
