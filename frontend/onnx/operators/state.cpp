
#include "frontend/onnx/operators/table.h"
#include "support/containers.h"

// Gingham's own operators for tensors that last from one run of a session to the next.

namespace gingham::frontend::onnx {
namespace {

Value read_state(Call& c) { return c.trace().read_state(c.text("name"), c.tensor("initial")); }

/// Input 0 is what a ReadState gave, and input 1 is what it will give in the next run.
Values write_state(Call& c) {
  if (!c.scope().is_main()) fail("a state cannot be assigned inside a subgraph or a function");
  const auto& states = c.trace().states();
  const auto* state = find_by(states, c[0], &ir::Trace::StateVariable::before);
  if (!state) fail("input 0 is not a state");
  require_same_type(c[0], c[1]);
  require_shape(c[1], c[0].shape(), "the new value");
  c.trace().write_state(state->name, c[1]);
  return {};
}

}  // namespace

Table state_operators() {
  return {{std::string(kReadState), read_state}, {std::string(kWriteState), write_state}};
}

}  // namespace gingham::frontend::onnx
