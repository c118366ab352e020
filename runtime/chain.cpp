#include "runtime/chain.h"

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

}  // namespace gingham::runtime
