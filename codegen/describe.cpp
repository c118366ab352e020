#include "codegen/describe.h"

#include <algorithm>
#include <unordered_set>

namespace gingham::codegen {

KernelReport describe(const Pipeline& chain, const std::vector<Schedule>& schedules) {
  KernelReport report{"chain", chain.stages[0].origins};
  std::unordered_set<Value> tiles, tensors;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Stage& stage = chain.stages[i];
    const KernelReport part = describe(stage, schedules[i]);
    report.schedule += (i == 0 ? "" : "; ") + part.schedule;
    report.operations += part.operations * count_hint(chain.chain->repeats(i, schedules.size())
                                                          ? Axes{*chain.block, chain.chain->slice}
                                                          : Axes{*chain.block});
    for (const Expr& load : stage.loads()) tensors.insert(loaded(load));
    for (const Stage::Store& store : stage.stores)
      (i + 1 < schedules.size() ? tiles : tensors).insert(store.target);
  }
  for (const Value& tensor : tensors)
    report.bytes_moved += tiles.contains(tensor) ? 0 : count_hint(tensor) * bits(tensor.dtype()) / 8;
  return report;
}

KernelReport describe(const Stage& stage, const Schedule& schedule) {
  const bool contraction = schedule.contraction;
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

}  // namespace gingham::codegen
