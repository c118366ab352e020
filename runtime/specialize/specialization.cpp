#include "runtime/specialize/specialization.h"

namespace gingham::runtime {

std::vector<Operand> answer_for(const ir::HostFunction& function, std::span<const Operand> operands,
                                devices::Device& device) {
  TransferQueue queue(device);
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(queue.fetch(operand));
  return on_host(function ? function(tensors) : tensors);
}

GuardKey guard_key_of(const ir::HostFunction& function, std::span<const Operand> answer) {
  return function ? GuardKey::of_shapes(answer) : GuardKey::of_elements(answer[0].tensor);
}

}  // namespace gingham::runtime
