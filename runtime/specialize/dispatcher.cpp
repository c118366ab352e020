#include "runtime/specialize/dispatcher.h"

#include <algorithm>
#include <utility>

#include "runtime/specialize/device_trace.h"
#include "runtime/specialize/subgraphs.h"
#include "support/fail.h"

namespace gingham::runtime {

/// The progress of one run through one specialization.
struct Dispatcher::Frame {
  /// Binds the symbols of the inputs' sizes, and checks their guards.
  bool start(const GuardKey& key) {
    return specialization->inputs.match(key, symbols) && specialization->symbols->admits(symbols);
  }

  std::vector<Operand> read(const std::vector<size_t>& places) const {
    std::vector<Operand> operands;
    operands.reserve(places.size());
    for (const size_t slot : places) operands.push_back(slots[slot]);
    return operands;
  }

  std::list<Specialization>::iterator specialization;
  std::vector<int64_t> symbols;
  std::vector<Operand> slots;
};

std::vector<Operand> Dispatcher::run(Call call) {
  const Frame frame = select(call);
  const Subgraph& last = latest().subgraphs.back();
  std::vector<Operand> inputs = frame.read(last.reads);
  std::vector<Destination> destinations(call.destinations.begin(), call.destinations.end());
  if (!latest().states.empty() && context_.keeps) {
    destinations.resize(last.first_intermediate - latest().states.size());
    for (const auto& state : latest().states) destinations.push_back({&context_.states[state.name], true});
  }
  call.inputs = inputs;
  call.destinations = destinations;
  call.symbols = frame.symbols;

  std::list<Variable> appended;
  for (const Append& append : latest().appends) {
    Operand& input = inputs[append.alias.input];
    input.array = append.open(input, call, context_.device);
    destinations[append.alias.output] = {&appended.emplace_back(Variable{.spare = *input.array})};
  }
  std::vector<Operand> outputs = last.plan->run(call);
  for (const Append& append : latest().appends) {
    if (!call.dry) append.close(*outputs[append.alias.output].array, call.symbols);
  }
  return outputs;
}

Dispatcher::Frame Dispatcher::select(const Call& call) {
  constexpr size_t kMostSpecializations = 8;
  const GuardKey key = guard_key_of(call);
  std::vector<Frame> candidates;
  for (auto next = specializations_.begin(); next != specializations_.end(); ++next) {
    if (Frame frame{next}; frame.start(key)) candidates.push_back(std::move(frame));
  }
  // A plan for exactly these shapes is faster than one with symbols. But with graph breaks only the run can
  // tell which one fits, a wrong guess costs more, and the latest is the best guess.
  std::ranges::stable_sort(candidates, {}, [](const Frame& frame) {
    return frame.specialization->breaks.empty() ? frame.symbols.size() : 0;
  });
  for (Frame& frame : candidates) {
    if (!run_to_last_subgraph(frame, call, {})) continue;
    specializations_.splice(specializations_.begin(), specializations_, frame.specialization);
    return std::move(frame);
  }

  Traced traced = trace_on_device(context_, lowering_, call);
  specializations_.push_front(std::move(traced.specialization));
  ++compilations_;
  if (specializations_.size() > kMostSpecializations) specializations_.pop_back();
  Frame frame{specializations_.begin()};
  invariant(frame.start(key) && run_to_last_subgraph(frame, call, traced.answers),
            "a plan serves the inputs that it was made for");
  return frame;
}

bool Dispatcher::run_to_last_subgraph(Frame& frame, const Call& call,
                                      std::span<const std::vector<Operand>> answers) {
  const Specialization& specialization = *frame.specialization;
  if (call.report) *call.report = {};
  if (call.seconds) call.seconds->clear();
  frame.slots = specialization.slots;
  std::ranges::copy(call.inputs, frame.slots.begin());
  for (const auto& state : specialization.states)
    frame.slots[state.slot] = context_.state(state.name, state.initial);
  for (size_t i = 0; i < specialization.breaks.size(); ++i) {
    const Subgraph& subgraph = specialization.subgraphs[i];
    std::vector<Destination> destinations(context_.keeps ? subgraph.writes.size() : 0);
    for (size_t k = subgraph.first_intermediate; k < destinations.size(); ++k)
      destinations[k] = {&intermediates_[subgraph.writes[k]], true};
    const std::vector<Operand> inputs = frame.read(subgraph.reads);
    const std::vector<Operand> outputs =
        subgraph.plan ? subgraph.plan->run({inputs, destinations, frame.symbols, call.report, call.seconds,
                                            false, call.poison})
                      : evaluate_on_host(subgraph.graph, inputs, context_.device);
    for (size_t k = 0; k < outputs.size(); ++k) frame.slots[subgraph.writes[k]] = outputs[k];

    const auto& [operands, results, function, guard] = specialization.breaks[i];
    const std::vector<Operand> answer =
        i < answers.size() ? answers[i] : answer_for(function, frame.read(operands), context_.device);
    if (!guard.match(guard_key_of(function, answer), frame.symbols) ||
        !specialization.symbols->admits(frame.symbols))
      return false;
    for (size_t k = 0; k < results.size(); ++k) frame.slots[results[k]] = answer[k];
  }
  for (const Append& append : specialization.appends) append.bind_capacity(frame.symbols);
  return specialization.appends.empty() || specialization.symbols->admits(frame.symbols);
}

bool Dispatcher::clear() {
  const bool had_any = !std::exchange(specializations_, {}).empty();
  intermediates_.clear();
  context_.budget.arena.clear();
  context_.device.release_cached();
  return had_any;
}

}  // namespace gingham::runtime
