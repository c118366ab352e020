#include "codegen/lower/lower.h"

#include "codegen/algorithms/library_gemm.h"

namespace gingham::codegen {

void lower_tile_fusion(KernelBuilder& builder, const Pipeline& pipeline,
                       const std::vector<Schedule>& schedules) {
  const TileFusion& chain = *pipeline.chain;
  const Expr slices = chain.slice.extent(),
             share = chain.slices_per_group ? Expr(*chain.slices_per_group) : slices;
  const Dims counts{pipeline.block->extent(), chain.slices_per_group ? ceil_div(slices, share) : 1};
  const Dims group = unflatten_index(builder.group(product(counts)), counts);
  const Expr block = builder.let(group[0], counts[0]), first = group[1] * share;
  const size_t count = pipeline.stages.size();
  const auto run = [&](size_t i, const Expr& current) {
    Stage stage = pipeline.stages[i];
    stage.rewrite(substitution({*pipeline.block, chain.slice}, {block, current}));
    lower(builder, stage, schedules[i], false);
  };
  run(0, 0);
  builder.loop(first, min(first + share, slices), slices, size_hint(share), [&](const Expr& current) {
    for (size_t i = 1; chain.repeats(i, count); ++i) run(i, current);
  });
  if (chain.concludes) run(count - 1, 0);
}

void lower(KernelBuilder& builder, const Stage& stage, const Schedule& schedule, bool whole_grid) {
  if (schedule.library) return builder.replace(as_library_gemm(stage, builder.context()).value());
  LoopNest nest(builder, stage.axes, schedule, whole_grid);
  const auto skeleton = !schedule.contraction ? lower_map_reduce
                        : schedule.chunk > 0  ? lower_in_chunks
                                              : lower_contraction;
  nest.for_each_block([&] { skeleton(builder, stage, schedule, nest); });
}

}  // namespace gingham::codegen
