#pragma once

#include "devices/inventory.h"
#include "support/hash.h"

namespace gingham {

/// Runs a small network on the device, in this process, and compares it with the reference evaluator. Then
/// times a matrix product, and probes the matrix units if there are any.
devices::Verdict run_self_test(const devices::Candidate& device);

/// Stands for the kernels that the self-test gives this target.
Hash self_test_kernels(const ir::Target& target);

}  // namespace gingham
