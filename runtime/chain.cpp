#include "runtime/chain.h"

#include "codegen/compile.h"
#include "runtime/stopwatch.h"

namespace gingham::runtime {

std::vector<Operand> answer_for(const ir::HostFunction& function, std::span<const Operand> operands,
                                devices::Device& device) {
  Courier courier(device);
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(courier.fetch(operand));
  return on_host(function ? function(tensors) : tensors);
}

Facts facts_of(const ir::HostFunction& function, std::span<const Operand> answer) {
  return function ? Facts::of_shapes(answer) : Facts::of_elements(answer[0].tensor);
}

std::unique_ptr<Plan> Workshop::compile(const ir::Graph& graph) {
  Stopwatch stopwatch;
  codegen::Program program = codegen::compile(graph, target, {.fuse = fuse, .choices = choices});
  stopwatch.lap("generating kernels");
  auto plan = std::make_unique<Plan>(std::move(program), device, weights, target.limits);
  stopwatch.lap("building kernels and packing weights");
  return plan;
}

const Tensor& Workshop::state(const std::string& name, const Tensor& initial) const {
  const auto found = states.find(name);
  const bool fits = found != states.end() && found->second.dtype() == initial.dtype() &&
                    found->second.shape() == initial.shape();
  return fits ? found->second : initial;
}

}  // namespace gingham::runtime
