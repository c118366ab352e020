#include "runtime/specialize/compile_context.h"

#include "ir/build.h"
#include "ir/transforms/narrow_integers.h"
#include "ir/transforms/rewrite.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/numbers.h"
#include "support/stopwatch.h"
#include "support/text.h"

namespace gingham::runtime {
namespace {

ir::CheckedGraph with_checks(const ir::Graph& graph, const ir::Target& target) {
  return ir::lower_index_checks(target.features.int64 ? graph : ir::check_narrow_integers(graph));
}

}  // namespace

std::unique_ptr<PartitionedPlan> CompileContext::compile(const ir::Graph& graph, codegen::Options& options) {
  Stopwatch stopwatch;
  budget.refresh();
  const int64_t held = budget.held(), room = budget.room();
  const ir::CheckedGraph checked = with_checks(graph, target);
  MemoryPlanner planner(checked.graph, target, options, weights, keeps);
  std::optional<Partitioning> partitioning =
      held > budget.limit() / 8 && keeps ? planner.fit_whole(room) : planner.fit(room);
  if (!partitioning && keeps) throw OverBudget();
  if (!partitioning) return nullptr;
  stopwatch.lap("generating kernels");

  const Footprint need = planner.need(*partitioning);
  planned = std::max(planned, held + need.total());
  log_message(LogLevel::Info, "the plan holds {} at its peak", size_text(held + need.total()));
  options.storage.compact = partitioning->compact;
  for (const Partitioning::Partition& partition : partitioning->partitions) {
    if (partition.choices.launches)
      std::ranges::copy(*partition.choices.launches, std::back_inserter(*options.choices->launches));
  }
  if (need.weights > room - budget.arena.bytes()) budget.arena.clear();
  device.release_cached();
  const ir::Values formulas = partitioning->partitions[0].derived;
  std::unique_ptr<PartitionedPlan> plan;
  try {
    plan = std::make_unique<PartitionedPlan>(std::move(*partitioning), checked.sites, device, weights, budget,
                                             target.limits);
  } catch (const devices::GroupTooLarge& error) {
    constexpr int kSmallestGroup = 16;
    if (error.most < kSmallestGroup || error.most >= target.limits.group_size) throw;
    target.limits.group_size = error.most;
    return compile(graph, options);
  }
  stopwatch.lap("building kernels and packing weights");
  if (!formulas.empty()) plan->derived = compile_derived(formulas);
  return plan;
}

std::shared_ptr<DerivedWeights> CompileContext::compile_derived(const ir::Values& formulas) {
  ir::Graph graph;
  ir::ValueMap as_data;
  std::vector<const Parameter*> used;
  for (const auto& node : ir::topological_order(formulas)) {
    const ir::Value value(node);
    if (!value.as<ir::Input>()) continue;
    const std::string& name = value.as<ir::Input>()->name;
    ir::Value& input = parameter_inputs[{name, value.dtype()}];
    if (!input) input = ir::input(name, value.type());
    graph.inputs.push_back(as_data[value] = input);
    used.push_back(&*std::ranges::find(parameters, name, &Parameter::name));
  }
  graph.outputs = ir::rewrite_graph(formulas, {}, as_data);
  Hash key;
  for (const ir::Value& output : graph.outputs) key = mix(key, output.hash());
  std::erase_if(derived, [](const auto& entry) { return entry.second.expired(); });
  if (derived.contains(key)) return derived.at(key).lock();

  // These kernels are not tuned, verified or narrowed with the model's.
  codegen::Options options;
  std::unique_ptr<PartitionedPlan> plan = compile(graph, options);
  if (!plan) refuse({&graph, 1}, true);
  const auto made =
      std::make_shared<DerivedWeights>(std::move(plan), std::move(used), formulas.size(), budget);
  derived[key] = made;
  return made;
}

void CompileContext::refuse(std::span<const ir::Graph> graphs, bool are_the_last) {
  std::vector<ir::Graph> checked;
  for (const ir::Graph& graph : graphs) checked.push_back(with_checks(graph, target).graph);
  std::vector<MemoryPlanner> planners;
  for (const ir::Graph& graph : checked) planners.emplace_back(graph, target, compiler, weights, keeps);
  const int64_t kibibytes = ceil_div(least_room(planners, budget.room()) + budget.held(), 1024);
  const std::string least =
      kibibytes % 1024 == 0 ? fmt::format("{}M", kibibytes / 1024) : fmt::format("{}K", kibibytes);
  fail("{} of device memory is too little for these inputs; {}", size_text(budget.limit()),
       are_the_last ? "the least memory budget that would do is " + least
                    : "the rest of the model has sizes that depend on data and may need more, but the least "
                      "memory budget for the part that finds them is " +
                          least);
}

Operand CompileContext::state(const std::string& name, const Tensor& initial) {
  const Operand& value = states[name].value;
  return value.dtype() == initial.dtype() && value.shape() == initial.shape() ? value : Operand{initial};
}

}  // namespace gingham::runtime
