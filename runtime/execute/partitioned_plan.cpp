#include "runtime/execute/partitioned_plan.h"

#include <algorithm>
#include <utility>

#include "ir/index/symbols.h"
#include "runtime/execute/crop.h"
#include "runtime/execute/derived_weights.h"

namespace gingham::runtime {
namespace {

/// Multiplies each kernel's work by how often it runs. A loop that may end early counts as one trip.
void count_repeats(const codegen::Program::Steps& steps, int64_t times, std::span<const int64_t> symbols,
                   std::vector<KernelReport>& kernels) {
  for (const codegen::Program::Step& step : steps) {
    if (const auto* launch = std::get_if<codegen::Program::Launch>(&step.kind)) {
      kernels[launch->report].operations *= times;
      kernels[launch->report].bytes_moved *= times;
    } else if (const auto* loop = std::get_if<codegen::Program::Loop>(&step.kind)) {
      const int64_t trips = loop->condition ? 1 : ir::evaluate_size(loop->step.extent(), symbols);
      count_repeats(loop->body, times * std::max<int64_t>(trips, 0), symbols, kernels);
    } else if (const auto* branch = std::get_if<codegen::Program::Branch>(&step.kind)) {
      count_repeats(branch->yes, times, symbols, kernels);
      count_repeats(branch->no, times, symbols, kernels);
    }
  }
}

}  // namespace

PartitionedPlan::PartitionedPlan(Partitioning partitioning, std::vector<ir::CheckedGraph::Site> sites,
                                 devices::Device& device, Weights& weights, Budget& budget,
                                 const ir::Limits& limits)
    : device_(device), budget_(budget), sites_(std::move(sites)), cut_(partitioning.tile_graph != nullptr) {
  const auto slot = [&](int tensor) -> Slot& {
    const codegen::TileGraph::Entry& entry = partitioning.tile_graph->tensors()[tensor];
    const auto* constant = entry.value.as<ir::Constant>();
    return slots_[tensor] = {entry.value.dtype(), entry.shape,
                             constant ? std::optional(constant->tensor) : std::nullopt};
  };
  for (Partitioning::Partition& drafted : partitioning.partitions) {
    partitions_.push_back(
        {{std::move(drafted.program), device, weights, limits}, std::move(drafted.transfers)});
    const Partition& partition = partitions_.back();
    for (const Weights::Slot& place : partition.plan.weights) budget.note(place.buffer);
    for (const auto& port : partition.transfers.inputs) slot(port.tensor).last_reader = &partition;
    for (const auto& port : partition.transfers.outputs) slot(port.tensor);
  }
  if (!cut_) return;
  for (const ir::Value& output : partitioning.tile_graph->graph().outputs)
    slot(outputs_.emplace_back(partitioning.tile_graph->number(output)));
}

std::vector<Operand> PartitionedPlan::run(Call call) {
  std::vector<Operand> inputs;
  if (derived) call.inputs = inputs = derived->after(call.inputs);
  std::vector<Operand> outputs = cut_ ? run_tiled(call) : run_whole(call);
  if (sites_.empty()) return outputs;
  if (call.report) call.report->outputs.pop_back();
  if (!call.dry) ir::require_indices_in_range(sites_, outputs.back().tensor, call.symbols);
  outputs.pop_back();
  return outputs;
}

std::vector<Operand> PartitionedPlan::run_whole(const Call& call) {
  Partition& whole = partitions_.front();
  const Plan& plan = whole.plan;
  std::vector<Operand> outputs(plan.program.outputs.size());
  std::optional<int64_t> arena;
  for (size_t i = 0; i < call.destinations.size(); ++i) {
    const auto& [variable, budgeted, buffer] = call.destinations[i];
    if (!variable) continue;
    DeviceView output = plan.describe(plan.program.outputs[i], call.symbols);
    const int64_t growth = budgeted ? variable->spare.growth(output.stored, output.shape) : 0;
    if (growth > 0) {
      if (!arena) arena = std::max(plan.lay_out(call.symbols).bytes(), budget_.arena.bytes());
      if (growth > budget_.room() - *arena) continue;
      device_.release_cached();
    }
    variable->spare.resize(device_, output.dtype, output.stored, std::move(output.shape));
    outputs[i].array = variable->spare;
    for (const auto& block : variable->spare.blocks) budget_.note(growth > 0 ? block : nullptr);
  }
  RecordedPlan& recorded = recording_for(whole, call, outputs);
  report(whole, recorded, call);
  if (!call.dry) recorded.run(call, outputs);
  return outputs;
}

RecordedPlan& PartitionedPlan::recording_for(Partition& partition, const Call& call,
                                             std::span<const Operand> outputs) {
  constexpr size_t kMostRecordings = 16;
  std::list<RecordedPlan>& all = partition.recorded_plans;
  all.remove_if(std::mem_fn(&RecordedPlan::is_stale));
  const auto found =
      std::ranges::find_if(all, [&](const RecordedPlan& recorded) { return recorded.serves(call, outputs); });
  if (found != all.end()) {
    all.splice(all.begin(), all, found);
  } else {
    all.emplace_front(partition.plan, call, outputs, device_, budget_);
    if (all.size() > kMostRecordings) all.pop_back();
  }
  return all.front();
}

std::vector<Operand> PartitionedPlan::run_tiled(const Call& call) {
  TransferQueue queue(device_);
  std::map<int, Tensor> tensors;
  for (int i = 0; i < std::ssize(call.inputs) && !call.dry; ++i) tensors[i] = queue.fetch(call.inputs[i]);
  for (const auto& [number, slot] : slots_) {
    if (slot.weights) tensors[number] = *slot.weights;
  }
  for (Partition& partition : partitions_) {
    run_tiles(partition, call, tensors);
    for (const auto& port : partition.transfers.inputs) {
      if (slots_.at(port.tensor).last_reader == &partition) tensors.erase(port.tensor);
    }
  }
  if (call.report) call.report->outputs.clear();
  std::vector<Operand> outputs(outputs_.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Slot& slot = slots_.at(outputs_[i]);
    if (call.report) call.report->outputs.push_back({"", slot.dtype, slot.shape});
    if (call.dry) continue;
    outputs[i].tensor = tensors.at(outputs_[i]).cast(slot.dtype);
    // An input that is also an output may be borrowed from the caller, so it is copied.
    if (outputs_[i] < std::ssize(call.inputs)) outputs[i].tensor.mutable_bytes();
    if (i >= call.destinations.size() || !call.destinations[i].variable || call.destinations[i].budgeted)
      continue;
    DeviceArray& array = call.destinations[i].variable->spare;
    array.resize(device_, slot.dtype, slot.dtype, slot.shape);
    queue.upload(std::exchange(outputs[i], {.array = array}), array.view());
  }
  queue.download({});
  return outputs;
}

void PartitionedPlan::run_tiles(Partition& partition, const Call& call, std::map<int, Tensor>& tensors) {
  const auto& [counts, inputs, outputs] = partition.transfers;
  const int64_t count = codegen::tile_count(counts);
  std::vector<Operand> operands(partition.plan.program.inputs.size()), results(outputs.size());
  const Call tile_call{operands, {}, call.symbols, nullptr, call.seconds, false, call.poison};
  RecordedPlan& recorded = recording_for(partition, tile_call, results);
  report(partition, recorded, call);
  TensorPool& pool = budget_.arena.results;
  for (int64_t number = 0; number < count && !call.dry; ++number) {
    const codegen::PerGridAxis tile{number / counts[2] / counts[1], number / counts[2] % counts[1],
                                    number % counts[2]};
    for (size_t i = 0; i < inputs.size(); ++i)
      operands[i] = {crop(tensors.at(inputs[i].tensor), inputs[i].box, tile, pool)};
    if (count > 1)
      operands.back() = {Tensor({std::ssize(tile)}, std::vector<int32_t>(tile.begin(), tile.end()))};
    recorded.run(tile_call, results);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Slot& slot = slots_.at(outputs[i].tensor);
      const Tensor result = std::move(results[i].tensor);
      Tensor& whole = tensors[outputs[i].tensor];
      if (number == 0) whole = count == 1 ? result : pool.uninitialized(slot.dtype, slot.shape);
      if (count > 1) paste(whole, outputs[i].box, tile, result);
    }
  }
}

void PartitionedPlan::report(const Partition& partition, const RecordedPlan& recorded,
                             const Call& call) const {
  const codegen::Program& program = partition.plan.program;
  if (call.seconds) call.seconds->resize(call.seconds->size() + program.reports.size());
  if (!call.report) return;
  PlanReport &whole = *call.report, part = recorded.report();
  const int64_t tiles = codegen::tile_count(partition.transfers.counts);
  for (size_t i = 0; i < partition.transfers.inputs.size(); ++i) {
    if (!slots_.at(partition.transfers.inputs[i].tensor).weights) continue;
    for (const int bank : program.inputs[i].banks)
      part.streamed_bytes += ir::size_hint(program.memories[bank].bytes);
  }
  count_repeats(program.steps, tiles, call.symbols, part.kernels);
  const auto earlier = static_cast<int>(whole.kernels.size());
  for (KernelReport& kernel : part.kernels) {
    for (int& source : kernel.reads) source += earlier;
    whole.kernels.push_back(std::move(kernel));
  }
  whole.outputs = std::move(part.outputs);
  whole.weight_bytes += part.weight_bytes;
  whole.activation_bytes = std::max(whole.activation_bytes, part.activation_bytes);
  whole.streamed_bytes += part.streamed_bytes * tiles;
  whole.tiles = std::max(whole.tiles, tiles);
}

DType PartitionedPlan::stored(size_t output) const {
  if (cut_) return slots_.at(outputs_[output]).dtype;
  const codegen::Program& program = partitions_.front().plan.program;
  return program.memories[program.outputs[output].banks[0]].stored;
}

}  // namespace gingham::runtime
