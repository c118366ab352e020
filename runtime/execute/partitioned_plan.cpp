#include "runtime/execute/partitioned_plan.h"

#include <algorithm>

#include "ir/index/symbols.h"
#include "runtime/execute/crop.h"
#include "runtime/execute/outputs.h"

namespace gingham::runtime {
namespace {

/// Multiplies each kernel's work by how often it runs. A loop that may end early counts as one trip.
void count_repeats(const codegen::Program::Steps& steps, int64_t times, const std::vector<int64_t>& symbols,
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

RecordedPlan& PartitionedPlan::replay_for(Partition& partition, const std::vector<int64_t>& symbols) {
  constexpr size_t kMostReplays = 16;
  std::list<RecordedPlan>& recorded_plans = partition.recorded_plans;
  recorded_plans.remove_if(
      [&](const RecordedPlan& recorded) { return recorded.generation() != budget_.arena.generation; });
  const auto found = std::ranges::find(recorded_plans, symbols, &RecordedPlan::symbols);
  if (found != recorded_plans.end()) {
    recorded_plans.splice(recorded_plans.begin(), recorded_plans, found);
  } else {
    recorded_plans.emplace_front(partition.plan, symbols, device_, budget_.arena, budget_.room());
    if (recorded_plans.size() > kMostReplays) recorded_plans.pop_back();
  }
  return recorded_plans.front();
}

std::vector<Operand> PartitionedPlan::run(const Call& call) {
  Verdict verdict;
  if (!sites_.empty())
    verdict = [&](const Tensor& verdicts) { ir::require_indices_in_range(sites_, verdicts, call.symbols); };
  std::vector<Operand> outputs = cut_ ? run_pieces(call, verdict) : run_whole(call, verdict);
  if (verdict) outputs.pop_back();
  return outputs;
}

std::vector<Operand> PartitionedPlan::run_whole(const Call& call, const Verdict& verdict) {
  RecordedPlan& recorded = replay_for(partitions_.front(), call.symbols);
  if (call.poison) recorded.poison();
  const int64_t growth = call.keeps_own ? recorded.growth(call.keep) : 0;
  const bool fits = growth == 0 || growth <= budget_.room() - budget_.arena.bytes();
  if (growth > 0) device_.release_cached();
  std::vector<double> seconds;
  std::vector<Operand> outputs = recorded.run(call.inputs, call.keep.first(fits ? call.keep.size() : 0),
                                              call.seconds ? &seconds : nullptr, call.into, verdict);
  if (call.seconds) call.seconds->insert(call.seconds->end(), seconds.begin(), seconds.end());
  for (const Operand& output : outputs) {
    if (growth == 0 || !output.array) continue;
    for (const auto& block : output.array->blocks) budget_.note(block);
  }
  return outputs;
}

std::vector<Operand> PartitionedPlan::run_pieces(const Call& call, const Verdict& verdict) {
  TransferQueue queue(device_);
  std::map<int, Tensor> tensors;
  for (int i = 0; i < std::ssize(call.inputs); ++i) tensors[i] = queue.fetch(call.inputs[i]);
  for (const auto& [number, slot] : slots_) {
    if (slot.weights) tensors[number] = *slot.weights;
  }
  for (Partition& partition : partitions_) {
    run_tiles(partition, call, tensors);
    for (const auto& port : partition.transfers.inputs) {
      if (slots_.at(port.tensor).last_reader == &partition) tensors.erase(port.tensor);
    }
  }
  if (verdict) verdict(tensors.at(outputs_.back()));
  // Memory is found first, so that a lack of it leaves every array as it was.
  std::vector<Operand> outputs(outputs_.size());
  for (size_t i = 0; i < call.keep.size() && !call.keeps_own; ++i) {
    const Slot& slot = slots_.at(outputs_[i]);
    if (call.keep[i]) outputs[i].array = call.keep[i]->resized(device_, slot.dtype, slot.dtype, slot.shape);
  }
  write_outputs(call.inputs, outputs, [&] {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor tensor = tensors.at(outputs_[i]).cast(stored(i));
      if (outputs[i].array) {
        queue.upload({tensor}, outputs[i].array->transfer());
      } else {
        // An input that is also an output may be borrowed from the caller.
        outputs[i].tensor = tensor;
        if (outputs_[i] < std::ssize(call.inputs)) outputs[i].tensor.mutable_bytes();
      }
    }
    queue.download({});
  });
  return outputs;
}

void PartitionedPlan::run_tiles(Partition& partition, const Call& call, std::map<int, Tensor>& tensors) {
  const auto& [counts, inputs, outputs] = partition.transfers;
  const int64_t count = codegen::tile_count(counts);
  RecordedPlan& recorded = replay_for(partition, call.symbols);
  TensorPool& pool = budget_.arena.results;
  std::vector<double> all_seconds(partition.plan.program.reports.size()), seconds;
  for (int64_t number = 0; number < count; ++number) {
    const codegen::PerGridAxis tile{number / counts[2] / counts[1], number / counts[2] % counts[1],
                                    number % counts[2]};
    std::vector<Operand> operands;
    for (const auto& [tensor, box] : inputs) operands.push_back({crop(tensors.at(tensor), box, tile, pool)});
    if (count > 1)
      operands.push_back({Tensor({std::ssize(tile)}, std::vector<int32_t>(tile.begin(), tile.end()))});
    if (call.poison) recorded.poison();
    std::vector<Operand> results = recorded.run(operands, {}, call.seconds ? &seconds : nullptr);
    for (size_t i = 0; i < seconds.size(); ++i) all_seconds[i] += seconds[i];
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Slot& slot = slots_.at(outputs[i].tensor);
      Tensor& whole = tensors[outputs[i].tensor];
      if (number == 0)
        whole = count == 1 ? std::move(results[i].tensor) : pool.uninitialized(slot.dtype, slot.shape);
      if (count > 1) paste(whole, outputs[i].box, tile, results[i].tensor);
    }
  }
  if (call.seconds) call.seconds->insert(call.seconds->end(), all_seconds.begin(), all_seconds.end());
}

PlanReport PartitionedPlan::prepare(const std::vector<int64_t>& symbols) {
  PlanReport whole;
  for (Partition& partition : partitions_) {
    PlanReport report = replay_for(partition, symbols).report();
    report.tiles = codegen::tile_count(partition.transfers.counts);
    for (size_t i = 0; i < partition.transfers.inputs.size(); ++i) {
      const codegen::Program& program = partition.plan.program;
      if (!slots_.at(partition.transfers.inputs[i].tensor).weights) continue;
      for (const int bank : program.inputs[i].banks)
        report.streamed_bytes += ir::size_hint(program.memories[bank].bytes);
    }
    report.streamed_bytes *= report.tiles;
    count_repeats(partition.plan.program.steps, report.tiles, symbols, report.kernels);
    append(whole, std::move(report));
  }
  if (cut_) whole.outputs.clear();
  for (const int output : outputs_)
    whole.outputs.push_back({"", slots_.at(output).dtype, slots_.at(output).shape});
  if (!sites_.empty()) whole.outputs.pop_back();
  return whole;
}

DType PartitionedPlan::stored(size_t output) const {
  if (cut_) return slots_.at(outputs_[output]).dtype;
  const codegen::Program& program = partitions_.front().plan.program;
  return program.memories[program.outputs[output].banks[0]].stored;
}

void append(PlanReport& whole, PlanReport next) {
  const auto earlier = static_cast<int>(whole.kernels.size());
  for (KernelReport& kernel : next.kernels) {
    for (int& source : kernel.reads) source += earlier;
    whole.kernels.push_back(std::move(kernel));
  }
  whole.outputs = std::move(next.outputs);
  whole.weight_bytes += next.weight_bytes;
  whole.activation_bytes = std::max(whole.activation_bytes, next.activation_bytes);
  whole.streamed_bytes += next.streamed_bytes;
  whole.tiles = std::max(whole.tiles, next.tiles);
}

}  // namespace gingham::runtime
