#include "codegen/cpu/narrow_convolutions.h"
#include <algorithm>
#include "codegen/cpu/cost_model.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"

namespace gingham::codegen {

void join_narrow_groups(Stage& stage, const Context& context) {
  const auto contraction = as_contraction(stage, context.constants);
  if (!is_native_cpu(context.target) || !contraction || contraction->rows.empty() ||
      contraction->batch.size() != 1 || contraction->columns.size() != 1 ||
      contraction->left.op() != Op::Load || !has_float32_weights(*contraction, context.constants))
    return;
  const Axis &group = contraction->batch[0], &column = contraction->columns[0];
  const Axis channel(group.extent() * column.extent());
  const int64_t size = size_hint(column.extent()), width = context.target.family.vector_width;
  const auto is_member = [&](const Axis& member) {
    return member.extent().is(size) &&
           std::ranges::count(contraction->left.args(), group * size + member) > 0;
  };
  if (size >= width || width % size != 0 || size_hint(channel.extent()) < width ||
      !std::ranges::any_of(contraction->depth, is_member) ||
      coefficient_of(context.layouts.offset_of(contraction->left), group) != size)
    return;
  stage.axes = contraction->rows + Axes{channel};
  stage.rewrite(substitution({group, column}, {channel / size, channel % size}));
}

std::optional<Stage> pad_input(Stage& stage, const Context& context) {
  // Runs of fewer elements than this are staged poorly, and the copy may be this many times as large as the
  // input. Both are estimates.
  constexpr int64_t kShortRun = 8, kMostGrowth = 4;
  const auto contraction = as_contraction(stage, context.constants);
  if (!context.target.family.cpu || !contraction || contraction->left.op() != Op::Load) return {};
  const Expr& load = contraction->left;
  const Value source = loaded(load);
  if (context.constants.contains(source) || in_bounds(load).is(1)) return {};
  Axes depth = contraction->depth;
  sort_by_stride(depth, context.layouts.offset_of(load));
  if (count_hint(contiguous_runs(depth, index_work({load}, context.layouts)).back()) >= kShortRun) return {};

  Axes axes;
  Dims from, to;
  for (const Expr& index : load.args()) {
    if (index->has_loads || !uses_only(index, stage.axes + depth)) return {};
    const Expr low = bound(index, false);
    from.push_back(axes.emplace_back(bound(index, true) - low + 1) + low);
    to.push_back(index - low);
  }
  if (count_hint(axes) > kMostGrowth * count_hint(source)) return {};
  Stage copy = copy_stage(axes, source.at(from));

  stage.reductions[0].term = {copy.stores[0].target.at(to) * contraction->right};
  return copy;
}

}  // namespace gingham::codegen
