#include "runtime/memory/parameters.h"

#include <algorithm>

#include "support/fail.h"

namespace gingham::runtime {

void Parameter::require_type(DType given_dtype, const Shape& given_shape) const {
  if (given_dtype == dtype && given_shape == shape) return;
  fail("parameter '{}' is {} {}, but it was given {} {}", name, gingham::name(dtype), to_string(shape),
       gingham::name(given_dtype), to_string(given_shape));
}

ir::Values lift_derived_weights(codegen::Program& program) {
  const size_t first = program.inputs.size();
  ir::Values formulas;
  for (int id = 0; id < std::ssize(program.memories); ++id) {
    ir::Value& formula = program.memories[id].constant;
    if (!formula || !depends_on_parameters(formula)) continue;
    const size_t place = std::ranges::find(formulas, formula) - formulas.begin();
    if (place == formulas.size()) program.inputs.push_back({formulas.emplace_back(formula).type()});
    std::vector<int>& banks = program.inputs[first + place].banks;
    banks.push_back(id);
    std::ranges::sort(banks, {}, [&](int bank) { return program.memories[bank].first; });
    formula = {};
  }
  return formulas;
}

}  // namespace gingham::runtime
