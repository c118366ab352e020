#include "runtime/execute/derived_weights.h"

#include <algorithm>

namespace gingham::runtime {

std::vector<Operand> DerivedWeights::after(std::span<const Operand> inputs) {
  const auto is_current = [](const Version& version, const Parameter* parameter) {
    const Variable& variable = *parameter->variable;
    return version.number == variable.version && version.block.lock() == variable.value.array->blocks[0];
  };
  if (!std::ranges::equal(versions_, parameters_, is_current)) compute();
  std::vector<Operand> all(inputs.begin(), inputs.end());
  for (const Variable& result : results_) all.push_back({.array = result.spare});
  return all;
}

void DerivedWeights::compute() {
  std::vector<Operand> inputs;
  std::vector<Version> versions;
  for (const Parameter* parameter : parameters_) {
    const Variable& variable = *parameter->variable;
    versions.push_back({inputs.emplace_back(variable.value).array->blocks[0], variable.version});
  }
  // Nothing needs the old results, so the new ones are written over them and never assigned.
  std::vector<Destination> destinations;
  for (Variable& result : results_) destinations.push_back({&result});
  versions_.clear();
  for (const Operand& result : plan_->run({inputs, destinations})) {
    for (const auto& block : result.array->blocks) budget_.note(block);
  }
  versions_ = std::move(versions);
}

}  // namespace gingham::runtime
