#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gingham {

struct VerifyOptions {
  /// Elements of each result. Fewer are taken where each is a sum of very many terms.
  int samples = 64;
  /// Of ‖got − want‖ / ‖want‖ in float32. Kernels that touch 16-bit floats are allowed more, in proportion.
  double tolerance = 1e-4;
  /// Decides which elements.
  uint64_t seed = 0;
};

/// How the kernels of one fused group of layers compare with the reference evaluator, on the inputs that they
/// had on the device. So a fault shows in the group that has it, and not in those after it.
struct KernelCheck {
  /// Their places in the PlanReport. Most groups are one kernel.
  int first_kernel = 0, last_kernel = 0;
  std::vector<std::string> layers;
  /// 0 if the kernels did not run, as in a branch that was not taken.
  int64_t samples = 0;
  /// Of the worst result. Infinite for a wrong integer, NaN or infinity.
  double error = 0;
  double tolerance = 0;
  /// The worst sample of that result.
  double got = 0, want = 0;

  bool passed() const { return error <= tolerance; }
};

}  // namespace gingham
