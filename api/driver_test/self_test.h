#pragma once

#include "devices/discovery/inventory.h"
#include "support/hash.h"

namespace gingham {

// Both tests run in this process. A wrong answer is a failed result, and any other failure an exception.

/// Compares a small network with the reference evaluator, and times a matrix product. It leaves the matrix
/// units off.
devices::TestResult run_self_test(devices::Candidate device);

/// Has a failure if the matrix units must not be used.
devices::TestResult test_matrix_units(const devices::Candidate& device);

/// A hash of the kernels that the self-test gives this target.
Hash self_test_kernels(const ir::Target& target);

}  // namespace gingham
