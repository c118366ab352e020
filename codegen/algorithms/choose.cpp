#include "codegen/algorithms/choose.h"

#include "codegen/algorithms/split_reduction.h"
#include "codegen/algorithms/winograd.h"
#include "codegen/cpu/narrow_convolutions.h"
#include "codegen/schedule/axis_order.h"

namespace gingham::codegen {
namespace {

/// Cuts the serial points of a scatter into launches that stay within the driver's limit on loops.
std::optional<Pipeline> slice_ordered(Stage stage, const Target& target) {
  // The loop iterations that the driver may count for each point. An estimate with a margin.
  constexpr int64_t kIterationsPerPoint = 4;
  const int64_t length = target.limits.loop_iterations / kIterationsPerPoint;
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
