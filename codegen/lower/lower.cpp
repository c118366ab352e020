#include "codegen/lower/lower.h"
#include "support/fail.h"

namespace gingham::codegen {
namespace {

/// Calls `use` with a schedule as the kind of loop nest that it is.
template <typename Use>
void with_loops(const Schedule& schedule, const Use& use) {
  std::visit(
      [&]<typename Kind>(const Kind& kind) {
        if constexpr (std::derived_from<Kind, LoopSchedule>) {
          use(kind);
        } else {
          bug("the schedule has no loop nest");
        }
      },
      schedule);
}

/// A library's kernel has arguments but no body. It writes its last binding.
BoundKernel library_call(const LibraryGemm& gemm) {
  BoundKernel call{.arguments = gemm.arguments};
  for (const int buffer : gemm.buffers) {
    call.kernel.arrays.push_back({Array::Space::Global, DType::Float32});
    call.bindings.push_back({buffer, 0});
  }
  call.kernel.arrays.back().written = true;
  return call;
}

}  // namespace

BoundKernel lower(const ScheduledKernel& kernel, const Context& context) {
  if (kernel.pipeline.fusion) return lower_tile_fusion(kernel, context);
  const Schedule& schedule = kernel.schedules[0];
  if (const auto* gemm = std::get_if<LibraryGemm>(&schedule)) return library_call(*gemm);
  if (const auto* attention = std::get_if<GpuAttention>(&schedule))
    return lower_gpu_attention(kernel.pipeline, *attention, context);
  int64_t threads = 1;
  with_loops(schedule, [&](const LoopSchedule& loops) { threads = loops.threads(); });
  KernelBuilder builder(context, threads);
  lower_stage(builder, kernel.pipeline.stages[0], schedule, true);
  return std::move(builder).finish();
}

void lower_stage(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, bool whole_grid) {
  with_loops(schedule, [&](const auto& loops) {
    LoopNest nest(builder, stage.axes, loops, whole_grid);
    nest.for_each_block([&] { lower_block(builder, stage, loops, nest); });
  });
}

}  // namespace gingham::codegen
