#include "runtime/executor.h"

#include <algorithm>
#include <list>
#include <utility>

#include "codegen/compile.h"
#include "runtime/device_trace.h"
#include "runtime/remedies.h"
#include "runtime/sections.h"
#include "support/fail.h"

namespace gingham::runtime {
namespace {

constexpr size_t kMostChains = 8;

/// One run's way along a chain.
struct Walk {
  const Chain* chain = nullptr;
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
  Workshop workshop{*device,
                    options.target.value_or(device->target()),
                    {.fuse = options.fuse, .choices = options.choices.get(), .storage = {options.floats}},
                    options.seed,
                    {*device, options.memory_budget, options.free_memory}};
  Remedies remedies{workshop, [this] { return free_memory(); }};
  /// The latest used first.
  std::list<Chain> chains;
  /// By slot: the memory of what sections pass on.
  std::map<size_t, DeviceArray> carried;
  int compilations = 0;

  /// Says whether there were any plans.
  bool free_memory() {
    const bool had_plans = !std::exchange(chains, {}).empty();
    carried.clear();
    workshop.budget.arena.clear();
    device->release_cached();
    return had_plans;
  }

  std::vector<Operand> run(const Section& section, Walk& walk,
                           std::span<const std::optional<DeviceArray>> keep, bool keeps_own,
                           std::span<const std::span<std::byte>> into = {}) {
    const std::vector<Operand> inputs = walk.read(section.reads);
    if (!section.route) return evaluate_on_host(section.graph, inputs, *device);
    if (walk.report) append(*walk.report, section.route->prepare(walk.symbols));
    return section.route->run({walk.symbols, inputs, keep, keeps_own, walk.seconds ? &*walk.seconds : nullptr,
                               options.poison, into});
  }

  /// Runs every section but the last, for as long as the run turns out to be one that the chain was made for.
  /// `answers` stand in for the first pauses' own.
  bool approach(Walk& walk, std::span<const Operand> inputs, std::span<const std::vector<Operand>> answers) {
    const Chain& chain = *walk.chain;
    walk.slots = chain.slots;
    std::ranges::copy(inputs, walk.slots.begin());
    for (const Chain::State& state : chain.states)
      walk.slots[state.slot] = {workshop.state(state.name, state.initial)};
    for (size_t i = 0; i < chain.pauses.size(); ++i) {
      const Section& section = chain.sections[i];
      std::vector<std::optional<DeviceArray>> keep(workshop.keeps ? section.writes.size() : 0);
      for (size_t k = section.first_carried; k < keep.size(); ++k) keep[k] = carried[section.writes[k]];
      const std::vector<Operand> outputs = run(section, walk, keep, true);
      for (size_t k = 0; k < outputs.size(); ++k) {
        walk.slots[section.writes[k]] = outputs[k];
        if (outputs[k].array) carried[section.writes[k]] = *outputs[k].array;
      }
      const Pause& pause = chain.pauses[i];
      const std::vector<Operand> answer =
          i < answers.size() ? answers[i] : answer_for(pause.function, walk.read(pause.operands), *device);
      if (!pause.facts.match(facts_of(pause.function, answer), walk.symbols) ||
          !chain.symbols->admits(walk.symbols))
        return false;
      for (size_t k = 0; k < pause.results.size(); ++k) walk.slots[pause.results[k]] = answer[k];
    }
    return true;
  }

  /// Goes as far as the last section of a chain that serves these inputs, compiling one if none does. `blank`
  /// says what to gather on the way.
  Walk reach_last_section(std::span<const Operand> inputs, const Walk& blank) {
    const Facts facts = Facts::of_shapes(inputs);
    const auto start = [&](const Chain& chain) -> std::optional<Walk> {
      Walk walk = blank;
      walk.chain = &chain;
      if (!chain.inputs.match(facts, walk.symbols) || !chain.symbols->admits(walk.symbols)) return {};
      return walk;
    };
    std::vector<std::pair<std::list<Chain>::iterator, Walk>> candidates;
    for (auto chain = chains.begin(); chain != chains.end(); ++chain) {
      if (auto walk = start(*chain)) candidates.emplace_back(chain, std::move(*walk));
    }
    // A plan for exactly these shapes is faster than one with symbols. But where only the run can tell which
    // chain fits, a wrong guess costs more, and the latest is the best guess.
    std::ranges::stable_sort(candidates, {}, [](const auto& candidate) {
      return candidate.first->pauses.empty() ? candidate.second.symbols.size() : 0;
    });
    for (auto& [chain, walk] : candidates) {
      if (!approach(walk, inputs, {})) continue;
      chains.splice(chains.begin(), chains, chain);
      return std::move(walk);
    }
    Traced traced = trace_on_device(workshop, lowering, inputs);
    chains.push_front(std::move(traced.chain));
    ++compilations;
    if (chains.size() > kMostChains) chains.pop_back();
    std::optional<Walk> walk = start(chains.front());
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
  parts_->remedies.persist([&] {
    Walk walk = parts_->reach_last_section(inputs, {});
    outputs = parts_->run(walk.chain->sections.back(), walk, keep, false, into);
  });
  const std::vector<Chain::State>& states = parts_->chains.front().states;
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    parts_->workshop.states[state->name] = std::move(outputs.back().tensor);
    outputs.pop_back();
  }
  return outputs;
}

PlanReport Executor::prepare(std::span<const Tensor> inputs) {
  PlanReport report;
  parts_->remedies.persist([&] {
    Walk walk = parts_->reach_last_section(on_host(inputs), {.report = PlanReport{}});
    report = std::move(*walk.report);
    append(report, walk.chain->sections.back().route->prepare(walk.symbols));
    report.outputs.resize(report.outputs.size() - walk.chain->states.size());
  });
  report.compilations = parts_->compilations;
  return report;
}

std::vector<double> Executor::profile(std::span<const Tensor> inputs) {
  std::vector<double> seconds;
  parts_->remedies.persist([&] {
    Walk walk = parts_->reach_last_section(on_host(inputs), {.seconds = std::vector<double>{}});
    parts_->run(walk.chain->sections.back(), walk, {}, false);
    seconds = std::move(*walk.seconds);
  });
  return seconds;
}

std::vector<KernelCheck> Executor::verify(std::span<const Tensor> inputs, const VerifyOptions& options) {
  const auto compile_with = [&](const std::optional<VerifyOptions>& checking) {
    forget_plans();
    parts_->workshop.compiler.verify = checking;
  };
  compile_with(options);
  try {
    parts_->remedies.persist([&] {
      Walk walk = parts_->reach_last_section(on_host(inputs), {});
      parts_->run(walk.chain->sections.back(), walk, {}, false);
    });
  } catch (...) {
    compile_with({});
    throw;
  }
  std::vector<KernelCheck> checks;
  int earlier = 0;
  for (const Section& section : parts_->chains.front().sections) {
    if (!section.route) continue;
    section.route->for_each_program([&](const codegen::Program& program) {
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

void Executor::reset_states() { parts_->workshop.states.clear(); }

std::unique_ptr<Executor> Executor::trial(std::shared_ptr<codegen::Choices> choices) const {
  Options options = parts_->options;
  options.choices = std::move(choices);
  options.poison = true;
  return std::make_unique<Executor>(parts_->device, parts_->lowering, std::move(options));
}

void Executor::forget_plans() {
  parts_->free_memory();
  parts_->workshop.history = {};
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
