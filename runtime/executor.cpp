#include "runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>

#include "codegen/compile.h"
#include "runtime/plan.h"
#include "runtime/variants.h"
#include "support/fail.h"
#include "support/log.h"

namespace gingham::runtime {
namespace {

constexpr size_t kMostPlans = 8, kMostReplays = 16;

struct Variant {
  ShapeClass shapes;
  /// The names and the initial values of the states, which follow the model's inputs and outputs.
  std::vector<std::pair<std::string, Tensor>> states;
  Plan plan;
};

/// Logs how long each phase of compilation took.
class Stopwatch {
 public:
  void lap(std::string_view phase) {
    const auto now = std::chrono::steady_clock::now();
    log_message(LogLevel::Info, "{}: {:.1f} ms", phase,
                std::chrono::duration<double, std::milli>(now - last_).count());
    last_ = now;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

struct Executor::Parts {
  std::shared_ptr<devices::Device> device;
  ir::Lowering lowering;
  Options options;
  Weights weights{*device};
  Arena arena;
  ShapeHistory history;
  /// Both lists have the latest used first.
  std::list<Variant> variants;
  std::list<Replay> replays;
  std::map<std::string, Tensor> states;
  int compilations = 0;

  void compile(std::span<const Tensor> inputs) {
    Stopwatch stopwatch;
    const ir::Target& target = options.target ? *options.target : device->target();
    ShapeClass shapes(inputs, history.note(inputs));
    ir::Trace trace(shapes.placeholders(), {inputs.begin(), inputs.end()});
    trace.seed = options.seed;
    const ir::Graph graph = trace.graph(lowering(trace));
    shapes.note_content(trace, inputs);
    stopwatch.lap("lowering the model");
    codegen::Program program = codegen::compile(graph, target, {.fuse = options.fuse});
    stopwatch.lap("generating kernels");
    Variant variant{std::move(shapes), {}, Plan(std::move(program), *device, weights, target.limits)};
    stopwatch.lap("building kernels and packing weights");
    for (const auto& state : trace.states()) variant.states.emplace_back(state.name, state.initial);
    variants.push_front(std::move(variant));
    ++compilations;
    if (variants.size() <= kMostPlans) return;
    replays.remove_if([&](const Replay& replay) { return replay.belongs_to(variants.back().plan); });
    variants.pop_back();
  }

  /// Moves a plan that serves these inputs to the front, and gives its symbols' values.
  std::vector<int64_t> choose_variant(std::span<const Tensor> inputs) {
    // A plan for exactly these shapes is faster than one with symbols.
    auto best = variants.end();
    std::vector<int64_t> symbols;
    for (auto variant = variants.begin(); variant != variants.end(); ++variant) {
      auto values = variant->shapes.match(inputs);
      if (!values || (best != variants.end() && values->size() >= symbols.size())) continue;
      best = variant;
      symbols = std::move(*values);
    }
    if (best != variants.end()) {
      variants.splice(variants.begin(), variants, best);
      return symbols;
    }
    compile(inputs);
    auto values = variants.front().shapes.match(inputs);
    invariant(values.has_value(), "a plan serves the inputs that it was made for");
    return std::move(*values);
  }

  Replay& choose_replay(std::span<const Tensor> inputs) {
    const std::vector<int64_t> symbols = choose_variant(inputs);
    const Plan& plan = variants.front().plan;
    replays.remove_if([&](const Replay& replay) { return replay.generation() != arena.generation; });
    const auto found =
        std::ranges::find_if(replays, [&](const Replay& replay) { return replay.is_for(plan, symbols); });
    if (found != replays.end()) {
      replays.splice(replays.begin(), replays, found);
    } else {
      replays.emplace_front(plan, symbols, *device, arena);
      if (replays.size() > kMostReplays) replays.pop_back();
    }
    return replays.front();
  }

  std::vector<Tensor> with_states(std::span<const Tensor> inputs) const {
    std::vector<Tensor> all(inputs.begin(), inputs.end());
    for (const auto& [name, initial] : variants.front().states) {
      const auto found = states.find(name);
      const bool fits = found != states.end() && found->second.dtype() == initial.dtype() &&
                        found->second.shape() == initial.shape();
      all.push_back(fits ? found->second : initial);
    }
    return all;
  }

  /// After a failure, queued copies may still use the caller's memory.
  template <typename Work>
  auto draining(const Work& work) {
    try {
      return work();
    } catch (...) {
      try {
        device->wait();
      } catch (const DeviceError&) {  // The first failure is the one to report.
      }
      throw;
    }
  }
};

Executor::Executor(std::shared_ptr<devices::Device> device, ir::Lowering lowering, Options options)
    : parts_(new Parts{std::move(device), std::move(lowering), std::move(options)}) {}

Executor::~Executor() = default;

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs) {
  Replay& replay = parts_->choose_replay(inputs);
  if (parts_->options.poison) replay.poison();
  std::vector<Tensor> outputs = parts_->draining([&] { return replay.run(parts_->with_states(inputs)); });
  const auto& states = parts_->variants.front().states;
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    parts_->states[state->first] = std::move(outputs.back());
    outputs.pop_back();
  }
  return outputs;
}

PlanReport Executor::prepare(std::span<const Tensor> inputs) {
  PlanReport report = parts_->choose_replay(inputs).report();
  report.outputs.resize(report.outputs.size() - parts_->variants.front().states.size());
  report.compilations = parts_->compilations;
  return report;
}

std::vector<double> Executor::profile(std::span<const Tensor> inputs) {
  Replay& replay = parts_->choose_replay(inputs);
  return parts_->draining([&] { return replay.profile(parts_->with_states(inputs)); });
}

void Executor::reset_states() { parts_->states.clear(); }

std::vector<Listing> list_stages(const ir::Lowering& lowering, std::span<const Tensor> inputs,
                                 const ir::Target& target) {
  ir::Trace trace({inputs.begin(), inputs.end()});
  codegen::Program program = codegen::compile(trace.graph(lowering(trace)), target, {.list = true});
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    program.listings.push_back(
        {fmt::format("kernel-{:03}.{}", i, target.language == ir::Language::Glsl ? "comp" : "cl"),
         program.kernels[i].source});
  }
  return program.listings;
}

}  // namespace gingham::runtime
