#include "runtime/execute/plan.h"

#include "ir/index/symbols.h"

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

DeviceView Plan::describe(const Program::Region& region, std::span<const int64_t> symbols) const {
  DeviceView view{region.type.dtype, program.memories[region.banks[0]].stored};
  for (const ir::Expr& size : region.type.shape) view.shape.push_back(ir::evaluate_size(size, symbols));
  return view;
}

ArenaLayout Plan::lay_out(std::span<const int64_t> symbols, const std::function<bool(int)>& outside) const {
  std::vector<int64_t> sizes(program.memories.size());
  for (int i = 0; i < std::ssize(sizes); ++i) {
    if (!weights[i].buffer && !(outside && outside(i)))
      sizes[i] = binding_bytes(ir::evaluate_size(program.memories[i].bytes, symbols));
  }
  return lay_out_arena(sizes, lifetimes, limits);
}

}  // namespace gingham::runtime
