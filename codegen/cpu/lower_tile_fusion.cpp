// A tile fusion as one CPU kernel: a work-group runs its block's first stage, and then the others slice by
// slice.

#include "codegen/lower/lower.h"

namespace gingham::codegen {

BoundKernel lower_tile_fusion(const ScheduledKernel& kernel, const Context& context) {
  KernelBuilder builder(context, 1);
  const Pipeline& pipeline = kernel.pipeline;
  const TileFusion& fusion = *pipeline.fusion;
  const Expr slices = fusion.slice.extent(),
             share = fusion.slices_per_group ? Expr(*fusion.slices_per_group) : slices;
  const Dims counts{pipeline.block->extent(), fusion.slices_per_group ? ceil_div(slices, share) : 1};
  const Dims group = unflatten_index(builder.group(product(counts)), counts);
  const Expr block = builder.let(group[0], counts[0]), first = group[1] * share;
  const size_t count = pipeline.stages.size();
  const auto run = [&](size_t i, const Expr& current) {
    Stage stage = pipeline.stages[i];
    const Rewriter here = substitution({*pipeline.block, fusion.slice}, {block, current});
    stage.rewrite(here);
    Schedule schedule = kernel.schedules[i];
    if (auto* contraction = std::get_if<CpuContraction>(&schedule)) {
      for (CpuContraction::Operand& operand : contraction->operands) operand.rewrite(here);
    }
    lower_stage(builder, stage, schedule, false);
  };
  run(0, 0);
  builder.loop(first, min(first + share, slices), slices, size_hint(share), [&](const Expr& current) {
    for (size_t i = 1; fusion.repeats(i, count); ++i) run(i, current);
  });
  if (fusion.concludes) run(count - 1, 0);
  return std::move(builder).finish();
}

}  // namespace gingham::codegen
