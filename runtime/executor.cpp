#include "runtime/executor.h"

#include <algorithm>
#include <list>
#include <utility>

#include "codegen/compile.h"
#include "runtime/execute/retry_policy.h"
#include "runtime/specialize/device_trace.h"
#include "runtime/specialize/subgraphs.h"
#include "support/fail.h"

namespace gingham::runtime {
namespace {

constexpr size_t kMostSpecializations = 8;

/// One run's way along a chain.
struct Walk {
  const Specialization* specialization = nullptr;
  std::vector<int64_t> symbols;
  std::vector<Operand> slots;
  /// Of the sections so far, if they are wanted.
  std::optional<PlanReport> report;
  std::optional<std::vector<double>> seconds;

  std::vector<Operand> read(const std::vector<size_t>& places) const {
    std::vector<Operand> operands;
    for (const size_t slot : places) operands.push_back(slots[slot]);
    return operands;
  }
};

}  // namespace

struct Executor::Parts {
  std::shared_ptr<devices::Device> device;
  ir::Lowering lowering;
  Options options;
  CompileContext context{
      *device,
      options.target.value_or(device->target()),
      {.fuse = options.fuse, .choices = options.choices.get(), .storage = {options.floats}},
      options.seed,
      {*device, options.memory_budget, options.free_memory}};
  RetryPolicy retry_policy{context, [this] { return free_memory(); }};
  /// The latest used first.
  std::list<Specialization> specializations;
  /// By slot: the memory of what sections pass on.
  std::map<size_t, DeviceArray> carried;
  int compilations = 0;

  /// Says whether there were any plans.
  bool free_memory() {
    const bool had_plans = !std::exchange(specializations, {}).empty();
    carried.clear();
    context.budget.arena.clear();
    device->release_cached();
    return had_plans;
  }

  std::vector<Operand> run(const Subgraph& subgraph, Walk& walk,
                           std::span<const std::optional<DeviceArray>> keep, bool keeps_own,
                           std::span<const std::span<std::byte>> into = {}) {
    const std::vector<Operand> inputs = walk.read(subgraph.reads);
    if (!subgraph.plan) return evaluate_on_host(subgraph.graph, inputs, *device);
    if (walk.report) append(*walk.report, subgraph.plan->prepare(walk.symbols));
    return subgraph.plan->run({walk.symbols, inputs, keep, keeps_own, walk.seconds ? &*walk.seconds : nullptr,
                               options.poison, into});
  }

  /// Runs every section but the last, for as long as the run turns out to be one that the chain was made for.
  /// `answers` stand in for the first pauses' own.
  bool approach(Walk& walk, std::span<const Operand> inputs, std::span<const std::vector<Operand>> answers) {
    const Specialization& specialization = *walk.specialization;
    walk.slots = specialization.slots;
    std::ranges::copy(inputs, walk.slots.begin());
    for (const Specialization::State& state : specialization.states)
      walk.slots[state.slot] = {context.state(state.name, state.initial)};
    for (size_t i = 0; i < specialization.breaks.size(); ++i) {
      const Subgraph& subgraph = specialization.subgraphs[i];
      std::vector<std::optional<DeviceArray>> keep(context.keeps ? subgraph.writes.size() : 0);
      for (size_t k = subgraph.first_carried; k < keep.size(); ++k) keep[k] = carried[subgraph.writes[k]];
      const std::vector<Operand> outputs = run(subgraph, walk, keep, true);
      for (size_t k = 0; k < outputs.size(); ++k) {
        walk.slots[subgraph.writes[k]] = outputs[k];
        if (outputs[k].array) carried[subgraph.writes[k]] = *outputs[k].array;
      }
      const GraphBreak& graph_break = specialization.breaks[i];
      const std::vector<Operand> answer =
          i < answers.size() ? answers[i]
                             : answer_for(graph_break.function, walk.read(graph_break.operands), *device);
      if (!graph_break.facts.match(guard_key_of(graph_break.function, answer), walk.symbols) ||
          !specialization.symbols->admits(walk.symbols))
        return false;
      for (size_t k = 0; k < graph_break.results.size(); ++k) walk.slots[graph_break.results[k]] = answer[k];
    }
    return true;
  }

  /// Goes as far as the last section of a chain that serves these inputs, compiling one if none does. `blank`
  /// says what to gather on the way.
  Walk reach_last_section(std::span<const Operand> inputs, const Walk& blank) {
    const GuardKey facts = GuardKey::of_shapes(inputs);
    const auto start = [&](const Specialization& specialization) -> std::optional<Walk> {
      Walk walk = blank;
      walk.specialization = &specialization;
      if (!specialization.inputs.match(facts, walk.symbols) || !specialization.symbols->admits(walk.symbols))
        return {};
      return walk;
    };
    std::vector<std::pair<std::list<Specialization>::iterator, Walk>> candidates;
    for (auto specialization = specializations.begin(); specialization != specializations.end();
         ++specialization) {
      if (auto walk = start(*specialization)) candidates.emplace_back(specialization, std::move(*walk));
    }
    // A plan for exactly these shapes is faster than one with symbols. But where only the run can tell which
    // chain fits, a wrong guess costs more, and the latest is the best guess.
    std::ranges::stable_sort(candidates, {}, [](const auto& candidate) {
      return candidate.first->breaks.empty() ? candidate.second.symbols.size() : 0;
    });
    for (auto& [specialization, walk] : candidates) {
      if (!approach(walk, inputs, {})) continue;
      specializations.splice(specializations.begin(), specializations, specialization);
      return std::move(walk);
    }
    Traced traced = trace_on_device(context, lowering, inputs);
    specializations.push_front(std::move(traced.specialization));
    ++compilations;
    if (specializations.size() > kMostSpecializations) specializations.pop_back();
    std::optional<Walk> walk = start(specializations.front());
    invariant(walk && approach(*walk, inputs, traced.answers),
              "a plan serves the inputs that it was made for");
    return std::move(*walk);
  }
};

Executor::Executor(std::shared_ptr<devices::Device> device, ir::Lowering lowering, Options options)
    : parts_(new Parts{std::move(device), std::move(lowering), std::move(options)}) {}

Executor::~Executor() { parts_->free_memory(); }

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs,
                                  std::span<const std::span<std::byte>> into) {
  std::vector<Tensor> tensors;
  for (Operand& output : run_keeping(on_host(inputs), {}, into)) tensors.push_back(std::move(output.tensor));
  return tensors;
}

std::vector<Operand> Executor::run_keeping(std::span<const Operand> inputs,
                                           std::span<const std::optional<DeviceArray>> keep,
                                           std::span<const std::span<std::byte>> into) {
  std::vector<Operand> outputs;
  parts_->retry_policy.persist([&] {
    Walk walk = parts_->reach_last_section(inputs, {});
    outputs = parts_->run(walk.specialization->subgraphs.back(), walk, keep, false, into);
  });
  const std::vector<Specialization::State>& states = parts_->specializations.front().states;
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    parts_->context.states[state->name] = std::move(outputs.back().tensor);
    outputs.pop_back();
  }
  return outputs;
}

PlanReport Executor::prepare(std::span<const Tensor> inputs) {
  PlanReport report;
  parts_->retry_policy.persist([&] {
    Walk walk = parts_->reach_last_section(on_host(inputs), {.report = PlanReport{}});
    report = std::move(*walk.report);
    append(report, walk.specialization->subgraphs.back().plan->prepare(walk.symbols));
    report.outputs.resize(report.outputs.size() - walk.specialization->states.size());
  });
  report.compilations = parts_->compilations;
  return report;
}

std::vector<double> Executor::profile(std::span<const Tensor> inputs) {
  std::vector<double> seconds;
  parts_->retry_policy.persist([&] {
    Walk walk = parts_->reach_last_section(on_host(inputs), {.seconds = std::vector<double>{}});
    parts_->run(walk.specialization->subgraphs.back(), walk, {}, false);
    seconds = std::move(*walk.seconds);
  });
  return seconds;
}

std::vector<KernelCheck> Executor::verify(std::span<const Tensor> inputs, const VerifyOptions& options) {
  const auto compile_with = [&](const std::optional<VerifyOptions>& checking) {
    forget_plans();
    parts_->context.compiler.verify = checking;
  };
  compile_with(options);
  try {
    parts_->retry_policy.persist([&] {
      Walk walk = parts_->reach_last_section(on_host(inputs), {});
      parts_->run(walk.specialization->subgraphs.back(), walk, {}, false);
    });
  } catch (...) {
    compile_with({});
    throw;
  }
  std::vector<KernelCheck> checks;
  int earlier = 0;
  for (const Subgraph& subgraph : parts_->specializations.front().subgraphs) {
    if (!subgraph.plan) continue;
    subgraph.plan->for_each_program([&](const codegen::Program& program) {
      for (const auto& check : program.checks) {
        checks.push_back(*check);
        checks.back().first_kernel += earlier;
        checks.back().last_kernel += earlier;
      }
      earlier += static_cast<int>(program.reports.size());
    });
  }
  compile_with({});
  return checks;
}

void Executor::reset_states() { parts_->context.states.clear(); }

std::unique_ptr<Executor> Executor::trial(std::shared_ptr<codegen::ScheduleChoices> choices) const {
  Options options = parts_->options;
  options.choices = std::move(choices);
  options.poison = true;
  return std::make_unique<Executor>(parts_->device, parts_->lowering, std::move(options));
}

void Executor::forget_plans() {
  parts_->free_memory();
  parts_->context.history = {};
}

std::vector<Listing> list_stages(const ir::Lowering& lowering, std::span<const Tensor> inputs,
                                 const ir::Target& target, DType floats) {
  ir::Trace trace({inputs.begin(), inputs.end()});
  codegen::Program program = codegen::compile(ir::lower_index_checks(trace.graph(lowering(trace))).graph,
                                              target, {.list = true, .storage = {floats}});
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    program.listings.push_back(
        {fmt::format("kernel-{:03}.{}", i, target.language == ir::Language::Glsl ? "comp" : "cl"),
         program.kernels[i].source});
  }
  return program.listings;
}

}  // namespace gingham::runtime
