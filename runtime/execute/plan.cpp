#include "runtime/execute/plan.h"

namespace gingham::runtime {

using codegen::Program;

Plan::Plan(Program compiled, devices::Device& device, Weights& all_weights, const ir::Limits& device_limits)
    : program(std::move(compiled)), limits(device_limits), lifetimes(find_lifetimes(program)) {
  std::vector<devices::KernelSource> sources;
  for (Program::Kernel& kernel : program.kernels)
    sources.push_back({std::move(kernel.source), kernel.bindings, kernel.scalars, kernel.group_size,
                       kernel.scratch_bytes, kernel.library_gemm});
  kernels = device.compile(sources);
  weights = all_weights.acquire(program.memories, limits);
  // The device has the weights now, so host copies that only their recipes hold can go.
  for (Program::Memory& memory : program.memories) {
    if (!memory.streamed) memory.constant = {};
  }
}

}  // namespace gingham::runtime
