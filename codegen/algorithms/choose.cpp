#include "codegen/algorithms/choose.h"

#include <algorithm>

#include "codegen/algorithms/split_reduction.h"
#include "codegen/algorithms/winograd.h"
#include "codegen/cpu/cost_model.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

/// Where each group of a few neighbouring channels gives as many, its columns would fill only part of a CPU's
/// vector. With one axis for both, a vector takes several groups, and the stage is no contraction any more.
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

/// Windows over too few channels for a vector are staged poorly. Read from a padded copy, they need no
/// staging.
std::optional<Stage> pad_input(Stage& stage, const Context& context) {
  constexpr int64_t kShortRun = 8;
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
  if (count_hint(axes) > 4 * count_hint(source)) return {};
  Stage copy = copy_stage(axes, source.at(from));

  stage.reductions[0].term = {copy.stores[0].target.at(to) * contraction->right};
  return copy;
}

/// Cuts the serial points of a scatter into launches that stay within the driver's limit on loops.
std::optional<Pipeline> slice_ordered(Stage stage, const Target& target) {
  const int64_t length = target.limits.loop_iterations / 4;
  const Axes inner = stage.stores[0].inner;
  if (!stage.ordered || length == 0 || holds(points(inner) <= length)) return {};
  const Axis slice(ceil_div(points(inner), length)), within(length);
  const Expr place = slice * length + within;
  stage.rewrite(substitution(inner, point_at(place, inner)));
  stage.stores[0].inner = {within};
  stage.stores[0].mask = place < points(inner);
  return Pipeline{{stage}, slice};
}

}  // namespace

Pipeline choose_algorithm(Stage stage, const Context& context) {
  const std::vector<std::string> origins = stage.origins;
  fold_scale_into_weights(stage, context.constants);
  split_divided_axes(stage);
  stage.drop_single_axes();
  join_narrow_groups(stage, context);
  std::optional<Pipeline> pipeline = slice_ordered(stage, context.target);
  if (!pipeline) pipeline = as_winograd(stage, context);
  if (!pipeline) {
    pipeline.emplace();
    if (auto padding = pad_input(stage, context)) pipeline->stages.push_back(std::move(*padding));
    append_split(std::move(stage), context, pipeline->stages);
  }
  for (Stage& part : pipeline->stages) part.origins = origins;
  return *pipeline;
}

}  // namespace gingham::codegen
