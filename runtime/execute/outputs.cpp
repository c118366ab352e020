#include "runtime/execute/outputs.h"

#include <algorithm>

#include "support/fail.h"

namespace gingham::runtime {

void write_outputs(std::span<const Operand> inputs, std::span<const Operand> outputs,
                   const std::function<void()>& write) {
  const auto is_an_input = [&](const Operand& output) {
    return output.array && std::ranges::any_of(inputs, [&](const Operand& input) {
             return input.array && !input.array->blocks.empty() &&
                    input.array->blocks == output.array->blocks;
           });
  };
  try {
    write();
  } catch (const DeviceError& error) {
    if (std::ranges::none_of(outputs, is_an_input)) throw;
    fail<DeviceError>("{}; the tensors that this run updates in place may have changed", error.what());
  }
}

}  // namespace gingham::runtime
