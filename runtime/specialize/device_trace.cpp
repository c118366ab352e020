#include "runtime/specialize/device_trace.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "codegen/memory/buffers.h"
#include "ir/build.h"
#include "runtime/specialize/subgraphs.h"
#include "support/stopwatch.h"

namespace gingham::runtime {
namespace {

using ir::Value;
using ir::Values;

/// A port for each operand, with the sizes that their guard gives them.
std::vector<Port> ports_for(std::span<const Operand> operands, const Guard& guard) {
  std::vector<Port> ports;
  auto size = guard.numbers().begin();
  for (const Operand& operand : operands) {
    const auto end = size + std::ssize(operand.shape());
    ports.emplace_back(ir::TensorType{operand.dtype(), {std::exchange(size, end), end}}, operand.stored());
  }
  return ports;
}

Values values_of(std::span<const Port> ports) {
  Values values;
  for (const Port& port : ports) values.push_back(port.value);
  return values;
}

class DeviceTrace final : public ir::Trace {
 public:
  DeviceTrace(CompileContext& context, Specialization specialization, const std::vector<Port>& ports,
              std::span<const Operand> inputs)
      : Trace(values_of(std::span(ports).first(ports.size() - context.parameters.size())), {}),
        context_(context),
        traced_{std::move(specialization)} {
    seed = context.seed;
    add_inputs(ports, inputs);
    for (const Port& port : std::span(ports).last(context.parameters.size()))
      parameters[port.input.as<ir::Input>()->name] = port.value;
  }

  Values call_host(const std::string&, const ir::HostFunction& function, const Values& operands) override {
    const GraphBreak& graph_break = add_break(function, operands);
    const std::vector<Port> ports = ports_for(traced_.answers.back(), graph_break.guard);
    traced_.specialization.breaks.back().results = add_inputs(ports, traced_.answers.back());
    return values_of(ports);
  }

  /// Cuts the graph at the breaks, and compiles each subgraph.
  Traced finish(const Values& outputs, std::span<const Alias> aliases) && {
    add_states();
    wanted_.push_back(graph(outputs).outputs);
    const size_t last = wanted_.size() - 1;

    // A node belongs to the first subgraph that needs it, which passes on what later ones read.
    std::unordered_map<Hash, size_t> owners;
    std::vector<Values> ends, gives(wanted_.size());
    std::vector<Subgraph>& subgraphs = traced_.specialization.subgraphs;
    subgraphs.resize(wanted_.size());
    std::vector<bool> trivial;
    const auto give = [&](size_t subgraph, const Value& value) {
      if (slots_.contains(value)) return;
      gives[subgraph].push_back(value);
      subgraphs[subgraph].writes.push_back(add_slot(value, {}));
    };
    for (size_t i = 0; i <= last; ++i) {
      for (const Value& value : i < last ? wanted_[i] : Values{}) {
        if (const auto* constant = value.as<ir::Constant>()) add_slot(value, {constant->tensor});
        const auto owner = owners.find(value.node().hash);
        give(owner == owners.end() ? i : owner->second, value);
        traced_.specialization.breaks[i].operands.push_back(slots_.at(value));
      }
      if (i == last) gives[i] = wanted_[i];
      subgraphs[i].first_intermediate = gives[i].size();
      trivial.push_back(i < last && is_trivial(gives[i]));
      const Region region(
          gives[i], [&](const Value& value) { return !trivial[i] && owners.contains(value.node().hash); });
      for (const Value& end : ends.emplace_back(region.ends)) {
        if (!end.as<ir::Input>()) give(owners.at(end.node().hash), end);
      }
      for (const ir::Node* node : region.nodes) {
        if (!trivial[i]) owners.emplace(node->hash, i);
      }
    }

    // A state is read as the type that kernels wrote it in, so it never passes through the host to be
    // converted.
    std::unordered_map<Value, DType> stored_as;
    for (const StateVariable& state : states())
      stored_as[state.before] = codegen::written_type(state.before.dtype(), context_.target);
    // From the first that does not fit on.
    std::vector<ir::Graph> refused;
    for (size_t i = 0; i <= last; ++i) {
      std::vector<DType> stored;
      for (const Value& end : ends[i]) {
        subgraphs[i].reads.push_back(slots_.at(end));
        stored.push_back(stored_as.contains(end) ? stored_as.at(end) : end.dtype());
      }
      ir::Graph graph = graph_between(ends[i], stored, gives[i]);
      if (i == last) add_appends(graph, aliases);
      if (trivial[i]) {
        subgraphs[i].graph = graph;
        continue;
      }
      if (refused.empty()) subgraphs[i].plan = context_.compile(graph);
      if (!subgraphs[i].plan) refused.push_back(graph);
      for (size_t k = subgraphs[i].first_intermediate; k < gives[i].size() && context_.keeps; ++k)
        stored_as[gives[i][k]] = subgraphs[i].plan->stored(k);
    }
    if (!refused.empty()) context_.refuse(refused, true);
    return std::move(traced_);
  }

 private:
  std::vector<ir::Expr> observe(const Value& value) override {
    const GraphBreak& graph_break = add_break({}, {value});
    std::vector<ir::Expr> elements = ir::literals(traced_.answers.back()[0].tensor);
    for (size_t i = 0; i < graph_break.guard.numbers().size(); ++i)
      elements[i] = ir::cast(value.dtype(), graph_break.guard.numbers()[i]);
    return elements;
  }

  void add_appends(ir::Graph& last, std::span<const Alias> aliases) {
    Specialization& specialization = traced_.specialization;
    const std::vector<size_t>& reads = specialization.subgraphs.back().reads;
    std::vector<Alias> own;
    for (const auto& [input, output] : aliases) {
      const auto read = std::ranges::find(reads, input);
      if (read != reads.end()) own.push_back({static_cast<size_t>(read - reads.begin()), output});
    }
    specialization.appends = append_in_place(last, own, *specialization.symbols, context_.target);
  }

  size_t add_slot(const Value& value, Operand constant) {
    const auto [slot, added] = slots_.emplace(value, traced_.specialization.slots.size());
    if (added) traced_.specialization.slots.push_back(std::move(constant));
    return slot->second;
  }

  std::vector<size_t> add_inputs(const std::vector<Port>& ports, std::span<const Operand> operands) {
    std::vector<size_t> slots;
    for (const Port& port : ports) {
      present_[port.input] = operands[slots.size()];
      slots.push_back(add_slot(port.input, {}));
    }
    return slots;
  }

  /// Those that the model has read since the last call.
  void add_states() {
    for (size_t i = traced_.specialization.states.size(); i < states().size(); ++i) {
      const StateVariable& state = states()[i];
      present_[state.before] = context_.state(state.name, state.initial);
      traced_.specialization.states.push_back({state.name, state.initial, add_slot(state.before, {})});
    }
  }

  const GraphBreak& add_break(const ir::HostFunction& function, const Values& operands) {
    add_states();
    require_observable(operands, [&](const Value& input) { return present_.contains(input); });
    const std::vector<Operand> answer = answer_for(function, compute_now(operands), context_.device);
    const GuardKey key = guard_key_of(function, answer);
    std::vector<GraphBreak>& breaks = traced_.specialization.breaks;
    const std::vector<bool>& changing = context_.history.note(breaks.size() + 1, key);
    wanted_.push_back(operands);
    traced_.answers.push_back(answer);
    return breaks.emplace_back(
        GraphBreak{{}, {}, function, {key, changing, *traced_.specialization.symbols, 1}});
  }

  /// Which values later subgraphs will read is not known yet. So one that turns out to be needed again is
  /// computed a second time, and then kept.
  std::vector<Operand> compute_now(const Values& values) {
    Values missing;
    const auto need = [&](const Value& value) {
      if (const auto* constant = value.as<ir::Constant>()) present_[value] = {constant->tensor};
      if (!present_.contains(value) && std::ranges::count(missing, value) == 0) missing.push_back(value);
    };
    std::ranges::for_each(values, need);
    const bool trivial = is_trivial(missing);
    const auto is_present = [&](const Value& value) { return !trivial && present_.contains(value); };
    const auto is_old = [&](const Value& value) {
      return is_present(value) || computed_.contains(value.node().hash);
    };
    std::vector<Destination> destinations(missing.size());
    if (!trivial) std::ranges::for_each(Region(missing, is_old).ends, need);
    std::vector<Variable> kept(context_.keeps ? missing.size() : 0);
    for (size_t i = destinations.size(); i < kept.size(); ++i) destinations.push_back({&kept[i], true});

    const Region region(missing, is_present);
    std::vector<Operand> inputs, results;
    std::vector<DType> stored;
    for (const Value& end : region.ends) stored.push_back(inputs.emplace_back(present_.at(end)).stored());
    const ir::Graph graph = graph_between(region.ends, stored, missing);
    if (trivial) {
      results = evaluate_on_host(graph, inputs, context_.device);
    } else {
      if (!probes_.emplace_back(context_.compile(graph))) context_.refuse({&graph, 1}, false);
      results = probes_.back()->run({inputs, destinations, traced_.specialization.symbols->values()});
      for (const ir::Node* node : region.nodes) computed_.insert(node->hash);
    }
    for (size_t i = 0; i < missing.size(); ++i) present_[missing[i]] = results[i];
    results.clear();
    for (const Value& value : values) results.push_back(present_.at(value));
    return results;
  }

  CompileContext& context_;
  Traced traced_;
  /// What each break looks at.
  std::vector<Values> wanted_;
  std::unordered_map<Value, size_t> slots_;
  /// What values hold in this run, and the nodes that have been computed in it.
  std::unordered_map<Value, Operand> present_;
  std::unordered_set<Hash> computed_;
  /// Kept so that the subgraphs find their weights on the device.
  std::vector<std::unique_ptr<PartitionedPlan>> probes_;
};

}  // namespace

GuardKey guard_key_of(const Call& call) {
  GuardKey key = GuardKey::of_shapes(call.inputs);
  for (const auto& [input, output] : find_aliases(call))
    key.form.insert(key.form.end(), {static_cast<int64_t>(input), static_cast<int64_t>(output)});
  return key;
}

Traced trace_on_device(CompileContext& context, const ir::Lowering& lowering, const Call& call) {
  Stopwatch stopwatch;
  const auto symbols = std::make_shared<ir::Symbols>();
  const GuardKey key = guard_key_of(call);
  const Guard shapes(key, context.history.note(0, key), *symbols, 2);
  std::vector<Port> ports = ports_for(call.inputs, shapes);
  auto port = ports.end() - std::ssize(context.parameters);
  for (const Parameter& parameter : context.parameters) {
    *port = Port(port->value.type(), port->input.dtype(), {parameter.name, ir::Input::Role::Parameter});
    ++port;
  }
  DeviceTrace trace(context, {symbols, shapes}, ports, call.inputs);
  const Values outputs = lowering(trace);
  stopwatch.lap("lowering the model");
  return std::move(trace).finish(outputs, find_aliases(call));
}

}  // namespace gingham::runtime
