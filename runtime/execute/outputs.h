#pragma once

#include "runtime/execute/transfer_queue.h"

namespace gingham::runtime {

/// Calls `write`, which fills the arrays among `outputs`. If one of those is an input too, the run cannot be
/// repeated once that has begun, so a refused allocation becomes a plain DeviceError.
void write_outputs(std::span<const Operand> inputs, std::span<const Operand> outputs,
                   const std::function<void()>& write);

}  // namespace gingham::runtime
