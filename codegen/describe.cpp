#include "codegen/describe.h"

#include <algorithm>
#include <unordered_set>

namespace gingham::codegen {
namespace {

KernelReport describe_stage(const Stage& stage, const Schedule& schedule) {
  const bool contraction = !std::holds_alternative<MapSchedule>(schedule);
  KernelReport report{contraction                ? "contraction"
                      : stage.ordered            ? "scatter"
                      : stage.reductions.empty() ? "pointwise"
                                                 : "reduction",
                      stage.origins, to_string(schedule)};
  for (const Stage::Reduction& reduction : stage.reductions)
    report.operations +=
        count_hint(reduction.axes) * (contraction ? 2 : 1 + arithmetic_cost(reduction.term[0]));

  std::vector<Expr> at_point;
  for (const Stage::Store& store : stage.stores) {
    if (store.inner.empty()) {
      at_point.push_back(store.value);
    } else {
      report.operations += count_hint(store.inner) * arithmetic_cost(store.value);
    }
    report.bytes_moved += count_hint(stage.axes + store.inner) * bits(store.target.dtype()) / 8;
  }
  report.operations = (report.operations + arithmetic_cost(at_point)) * count_hint(stage.axes);
  // A slice or a gather reads only part of its tensor.
  std::unordered_map<Value, int64_t> reads;
  for (const Expr& load : stage.loads()) {
    int64_t& count = reads[loaded(load)];
    int64_t points = 1;
    for (const Expr& axis : find_all(load, Op::Variable)) points *= size_hint(axis.arg(0));
    count = std::min(count + points, count_hint(loaded(load)));
  }
  for (const auto& [tensor, count] : reads) report.bytes_moved += count * bits(tensor.dtype()) / 8;
  return report;
}

KernelReport describe_tile_fusion(const Pipeline& pipeline, const std::vector<Schedule>& schedules) {
  KernelReport report{"tile-fusion", pipeline.stages[0].origins};
  std::unordered_set<Value> tiles, tensors;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Stage& stage = pipeline.stages[i];
    const KernelReport part = describe_stage(stage, schedules[i]);
    report.schedule += (i == 0 ? "" : "; ") + part.schedule;
    report.operations += part.operations * count_hint(pipeline.fusion->repeats(i, schedules.size())
                                                          ? Axes{*pipeline.block, pipeline.fusion->slice}
                                                          : Axes{*pipeline.block});
    for (const Expr& load : stage.loads()) tensors.insert(loaded(load));
    for (const Stage::Store& store : stage.stores)
      (i + 1 < schedules.size() ? tiles : tensors).insert(store.target);
  }
  for (const Value& tensor : tensors)
    report.bytes_moved += tiles.contains(tensor) ? 0 : count_hint(tensor) * bits(tensor.dtype()) / 8;
  return report;
}

KernelReport describe_attention(const Pipeline& pipeline, const Schedule& schedule) {
  const Contraction& mixing = pipeline.attention->mixing;
  const int64_t batch = count_hint(mixing.batch), queries = count_hint(mixing.rows),
                keys = count_hint(mixing.depth),
                widths = count_hint(pipeline.attention->depth) + count_hint(mixing.columns);
  KernelReport report{"tile-fusion", pipeline.stages[0].origins, to_string(schedule)};
  report.operations = 2 * batch * queries * keys * widths;
  report.bytes_moved = 4 * batch * (queries + keys) * widths;
  return report;
}

}  // namespace

KernelReport describe(const ScheduledKernel& kernel) {
  const Pipeline& pipeline = kernel.pipeline;
  if (pipeline.fusion) return describe_tile_fusion(pipeline, kernel.schedules);
  if (pipeline.attention) return describe_attention(pipeline, kernel.schedules[0]);
  return describe_stage(pipeline.stages[0], kernel.schedules[0]);
}

}  // namespace gingham::codegen
