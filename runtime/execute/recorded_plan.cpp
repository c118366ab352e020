#include "runtime/execute/recorded_plan.h"

#include <algorithm>

#include "ir/index/symbols.h"
#include "ir/transforms/fold.h"
#include "ir/transforms/rewrite.h"
#include "runtime/execute/outputs.h"
#include "support/sizes.h"

namespace gingham::runtime {

using codegen::Program;

namespace {

bool needs_host(const Program::Steps& steps) {
  return std::ranges::any_of(steps, [](const Program::Step& step) {
    const auto* loop = std::get_if<Program::Loop>(&step.kind);
    return loop ? loop->condition || needs_host(loop->body)
                : !std::holds_alternative<Program::Launch>(step.kind);
  });
}

}  // namespace

/// Runs of dispatches, between the steps that need the host.
struct RecordedPlan::Recording {
  struct Segment {
    /// The memories that are streamed before the dispatches.
    std::vector<int> streamed;
    std::vector<devices::Dispatch> dispatches;
    std::vector<int> reports;
    std::unique_ptr<devices::Commands> commands;
    /// What follows the dispatches, if anything, and the recordings of its bodies, made when they first run.
    const Program::Step* step = nullptr;
    Trips trips;
    std::vector<Recording> parts;
  };

  std::vector<Segment> segments;
};

/// The outputs that must be read after the kernels, by where they go.
struct RecordedPlan::Downloads {
  std::vector<size_t> to_caller, to_tensors;
};

RecordedPlan::RecordedPlan(const Plan& plan, std::vector<int64_t> symbols, devices::Device& device,
                           Arena& arena, int64_t room)
    : plan_(plan),
      symbols_(std::move(symbols)),
      device_(device),
      arena_(arena),
      recording_(std::make_unique<Recording>()) {
  const Program& program = plan.program;
  std::vector<int64_t> activations;
  for (size_t i = 0; i < program.memories.size(); ++i) {
    sizes_.push_back(evaluate(program.memories[i].bytes));
    activations.push_back(plan.weights[i].buffer ? 0 : binding_bytes(sizes_[i]));
  }
  layout_ = lay_out_arena(activations, plan.lifetimes, plan.limits);
  arena.provide(device, layout_.blocks, room, !symbols_.empty());
  generation_ = arena.generation;
  for (const Program::Region& input : program.inputs) inputs_.push_back(locate(input, {}));
  for (const Program::Region& output : program.outputs) outputs_.push_back(locate(output, {}));
  if (program.range_words) range_words_ = locate(*program.range_words, {});
  find_host_pointers();
  Trips trips;
  record(program.steps, trips, *recording_);
  for (Recording::Segment& segment : recording_->segments) {
    if (!segment.dispatches.empty()) segment.commands = device.record(segment.dispatches);
  }
}

RecordedPlan::~RecordedPlan() = default;

int64_t RecordedPlan::evaluate(const ir::Expr& size, const Trips& trips) const {
  if (size->variables == 0) return ir::evaluate_size(size, symbols_);
  for (const auto& [step, value] : trips) {
    if (step == size) return value;
  }
  return evaluate(ir::Rewriter([&](const ir::Expr& part, ir::Rewriter&) {
    return part.op() == ir::Op::Variable ? std::optional<ir::Expr>(evaluate(part, trips)) : std::nullopt;
  })(size));
}

devices::Binding RecordedPlan::binding(int memory, bool written) const {
  const auto length = static_cast<size_t>(binding_bytes(sizes_[memory]));
  if (const Weights::Slot& slot = plan_.weights[memory]; slot.buffer)
    return {slot.buffer.get(), slot.offset, length, false};
  const ArenaLayout::Place place = layout_.places[memory];
  const auto host_pointer = host_pointers_.find(memory);
  return {arena_.blocks[place.block].get(), static_cast<size_t>(place.offset), length, written,
          host_pointer == host_pointers_.end() ? nullptr : &host_pointer->second};
}

void RecordedPlan::find_host_pointers() {
  constexpr int64_t kFewestBytes = 64 << 10;
  const Program& program = plan_.program;
  if (!std::ranges::all_of(plan_.kernels, &devices::Program::reaches_host) || needs_host(program.steps))
    return;
  for (const auto* regions : {&program.inputs, &program.outputs}) {
    for (const Program::Region& region : *regions) {
      const int memory = region.banks[0];
      if (region.banks.size() == 1 && sizes_[memory] >= kFewestBytes &&
          program.memories[memory].stored == region.type.dtype)
        host_pointers_[memory] = nullptr;
    }
  }
}

const std::byte** RecordedPlan::host_pointer_for(const Program::Region& region) {
  const auto found = host_pointers_.find(region.banks[0]);
  return found == host_pointers_.end() ? nullptr : &found->second;
}

Transfer RecordedPlan::locate(const Program::Region& region, const Trips& trips) const {
  Transfer transfer{region.type.dtype, plan_.program.memories[region.banks[0]].stored};
  for (const ir::Expr& size : region.type.shape) transfer.shape.push_back(evaluate(size));
  int64_t skipped = evaluate(region.offset, trips) * bits(transfer.stored) / 8;
  int64_t left = byte_count(transfer.stored, transfer.shape);
  for (const int bank : region.banks) {
    const int64_t start = std::min(skipped, sizes_[bank]), length = std::min(left, sizes_[bank] - start);
    const devices::Binding whole = binding(bank, false);
    if (length > 0)
      transfer.pieces.push_back({whole.buffer, whole.offset + start, static_cast<size_t>(length)});
    skipped -= start;
    left -= length;
  }
  return transfer;
}

devices::Dispatch RecordedPlan::dispatch_for(const Program::Launch& launch, const Trips& trips) const {
  constexpr double kMostWork = 0x1p60;
  const KernelReport& report = plan_.program.reports[launch.report];
  devices::Dispatch dispatch{.program = plan_.kernels[launch.kernel].get()};
  // The report is for the sizes that the plan was made at.
  const auto growth = [&](const ir::Expr& size) {
    return static_cast<double>(evaluate(size)) /
           static_cast<double>(std::max<int64_t>(ir::size_hint(size), 1));
  };
  double work = static_cast<double>(report.operations + 4 * report.bytes_moved) * growth(launch.rounds);
  for (size_t i = 0; i < dispatch.groups.size(); ++i) {
    dispatch.groups[i] = std::max<int64_t>(evaluate(launch.groups[i]), 0);
    if (dispatch.groups[i] == 0) return dispatch;
    work *= growth(launch.groups[i]);
  }
  dispatch.work = static_cast<int64_t>(std::min(work, kMostWork)) + 1;
  for (const auto& [memory, written] : launch.bindings) dispatch.bindings.push_back(binding(memory, written));
  for (const ir::Expr& scalar : launch.scalars)
    dispatch.scalars.push_back(static_cast<int32_t>(evaluate(scalar, trips)));
  return dispatch;
}

void RecordedPlan::record(const Program::Steps& steps, Trips& trips, Recording& recording) const {
  for (const Program::Step& step : steps) {
    const auto* launch = std::get_if<Program::Launch>(&step.kind);
    std::vector<int> streamed;
    for (size_t i = 0; launch && i < launch->bindings.size(); ++i) {
      if (const int memory = launch->bindings[i].memory; plan_.program.memories[memory].streamed)
        streamed.push_back(memory);
    }
    if (recording.segments.empty() || recording.segments.back().step || !streamed.empty())
      recording.segments.push_back({std::move(streamed)});
    Recording::Segment& segment = recording.segments.back();
    const auto* loop = std::get_if<Program::Loop>(&step.kind);
    if (launch) {
      devices::Dispatch dispatch = dispatch_for(*launch, trips);
      if (std::ranges::count(dispatch.groups, 0) > 0) continue;
      segment.dispatches.push_back(std::move(dispatch));
      segment.reports.push_back(launch->report);
    } else if (loop && !loop->condition) {
      const int64_t count = evaluate(loop->step.extent());
      for (int64_t trip = 0; trip < count; ++trip) {
        trips.emplace_back(loop->step, trip);
        record(loop->body, trips, recording);
        trips.pop_back();
      }
    } else {
      segment.step = &step;
      segment.trips = trips;
    }
  }
}

/// Where the host does not share the device's memory, this packs the weights while earlier kernels still run.
void RecordedPlan::stream(int memory) {
  const Program::Memory& weights = plan_.program.memories[memory];
  const ArenaLayout::Place place = layout_.places[memory];
  device_.fill(*arena_.blocks[place.block], place.offset, sizes_[memory], [&](std::span<std::byte> bytes) {
    ir::fold_into(weights.constant, weights.stored, weights.first, bytes);
  });
}

void RecordedPlan::check_ranges(const Tensor& words) const {
  std::vector<codegen::RangeCheck> violated;
  std::ranges::copy_if(
      plan_.program.range_checks, std::back_inserter(violated),
      [&](const codegen::RangeCheck& watch) { return watch.is_violated(words.values<int32_t>()); });
  if (!violated.empty()) throw RangeViolation(std::move(violated));
}

void RecordedPlan::play(Recording& recording, TransferQueue& queue, std::vector<double>* seconds) {
  for (Recording::Segment& segment : recording.segments) {
    for (const int memory : segment.streamed) stream(memory);
    if (seconds && !segment.dispatches.empty()) {
      const std::vector<double> each = device_.time(segment.dispatches);
      for (size_t i = 0; i < each.size(); ++i) (*seconds)[segment.reports[i]] += each[i];
    } else if (!segment.dispatches.empty()) {
      if (!segment.commands) segment.commands = device_.record(segment.dispatches);
      device_.submit(*segment.commands);
    }
    if (segment.step) play_step(*segment.step, segment.trips, segment.parts, queue, seconds);
  }
}

void RecordedPlan::play_step(const Program::Step& step, Trips trips, std::vector<Recording>& parts,
                             TransferQueue& queue, std::vector<double>* seconds) {
  const auto is_set = [&](const Program::Region& flag) {
    return queue.download(std::array{locate(flag, trips)})[0].integer(0) != 0;
  };
  const auto play_part = [&](size_t part, const Program::Steps& steps) {
    parts.resize(std::max(parts.size(), part + 1));
    if (parts[part].segments.empty()) record(steps, trips, parts[part]);
    play(parts[part], queue, seconds);
  };
  if (const auto* branch = std::get_if<Program::Branch>(&step.kind)) {
    const bool yes = is_set(branch->condition);
    play_part(yes ? 0 : 1, yes ? branch->yes : branch->no);
  } else if (const auto* loop = std::get_if<Program::Loop>(&step.kind)) {
    // The first trips keep their recordings; the rest share one place, so a long loop holds bounded memory.
    constexpr int64_t kKeptTrips = 256;
    const int64_t count = evaluate(loop->step.extent());
    for (int64_t trip = 0; trip < count && is_set(*loop->condition); ++trip) {
      if (trip >= kKeptTrips) parts.resize(kKeptTrips);
      trips.emplace_back(loop->step, trip);
      play_part(std::min(trip, kKeptTrips), loop->body);
      trips.pop_back();
    }
  } else {
    const auto& call = std::get<Program::HostCall>(step.kind);
    std::vector<Transfer> operands, results;
    std::vector<ir::TensorType> types;
    for (const Program::Region& operand : call.operands) operands.push_back(locate(operand, trips));
    for (const Program::Region& result : call.results) {
      types.push_back({result.type.dtype, ir::to_dims(results.emplace_back(locate(result, trips)).shape)});
    }
    const std::vector<Tensor> tensors = call.host.call(queue.download(operands), types);
    for (size_t i = 0; i < tensors.size(); ++i) queue.upload({tensors[i]}, results[i]);
  }
}

void RecordedPlan::place_inputs(std::span<const Operand> inputs, TransferQueue& queue) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::byte** host_pointer = host_pointer_for(plan_.program.inputs[i]);
    const std::byte* first = inputs[i].tensor.bytes().data();
    if (host_pointer && !inputs[i].array && inputs[i].dtype() == inputs_[i].stored &&
        reinterpret_cast<uintptr_t>(first) % 16 == 0) {
      *host_pointer = first;
    } else {
      queue.upload(inputs[i], inputs_[i]);
    }
  }
}

/// Has kernels write straight to the host where they can.
RecordedPlan::Downloads RecordedPlan::place_outputs(std::vector<Operand>& results,
                                                    std::span<const std::span<std::byte>> into) {
  const auto fits = [](std::span<std::byte> buffer, const Transfer& output) {
    return std::ssize(buffer) == byte_count(output.dtype, output.shape);
  };
  if (!std::ranges::equal(into, std::span(outputs_).first(into.size()), fits)) into = {};
  Downloads downloads;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].array) continue;
    const Transfer& output = outputs_[i];
    const std::byte** host_pointer = host_pointer_for(plan_.program.outputs[i]);
    if (i < into.size() && output.stored == output.dtype) {
      results[i].tensor = Tensor::view(output.dtype, output.shape, into[i]);
      // Kernels write whole, aligned vectors.
      if (host_pointer && (reinterpret_cast<uintptr_t>(into[i].data()) | into[i].size()) % 64 == 0) {
        *host_pointer = into[i].data();
      } else {
        downloads.to_caller.push_back(i);
      }
    } else if (host_pointer) {
      results[i].tensor = arena_.results.uninitialized(output.dtype, output.shape);
      *host_pointer = results[i].tensor.mutable_bytes().data();
    } else {
      downloads.to_tensors.push_back(i);
    }
  }
  return downloads;
}

std::vector<Operand> RecordedPlan::run(std::span<const Operand> inputs,
                                       std::span<const std::optional<DeviceArray>> keep,
                                       std::vector<double>* seconds,
                                       std::span<const std::span<std::byte>> into, const Verdict& verdict) {
  // Memory is found first, so that a lack of it leaves every array as it was.
  std::vector<Operand> results(outputs_.size());
  for (size_t i = 0; i < keep.size(); ++i) {
    const Transfer& output = outputs_[i];
    if (keep[i]) results[i].array = keep[i]->resized(device_, output.dtype, output.stored, output.shape);
  }
  if (seconds) seconds->assign(plan_.program.reports.size(), 0);
  TransferQueue queue(device_, &arena_.results);
  for (auto& [memory, place] : host_pointers_) place = nullptr;
  place_inputs(inputs, queue);
  const Downloads downloads = place_outputs(results, into);
  if (range_words_) queue.upload({Tensor(DType::Int32, range_words_->shape)}, *range_words_);
  play(*recording_, queue, seconds);

  // The words of the watches come after the outputs.
  std::vector<Transfer> to_host;
  for (const size_t i : downloads.to_tensors) to_host.push_back(outputs_[i]);
  if (range_words_) to_host.push_back(*range_words_);
  const auto judge = [&](std::span<const Tensor> downloaded) {
    if (range_words_) check_ranges(downloaded.back());
    if (verdict) verdict(downloaded[downloaded.size() - (range_words_ ? 2 : 1)]);
  };
  // An array may be an input of the next attempt, so it is written only once the run has succeeded.
  const size_t judged = (range_words_ ? 1 : 0) + (verdict ? 1 : 0);
  if (judged > 0 && std::ranges::any_of(keep, [](const auto& array) { return array.has_value(); }))
    judge(queue.download(std::span(to_host).last(judged)));
  for (const size_t i : downloads.to_caller) queue.read(outputs_[i], into[i]);
  std::vector<Tensor> tensors;
  const auto finish = [&] {
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].array) queue.copy(outputs_[i], results[i].array->transfer());
    }
    tensors = queue.download(to_host);
  };
  write_outputs(inputs, results, std::cref(finish));
  judge(tensors);
  auto next = tensors.begin();
  for (const size_t i : downloads.to_tensors) results[i].tensor = std::move(*next++);
  return results;
}

int64_t RecordedPlan::growth(std::span<const std::optional<DeviceArray>> keep) const {
  size_t bytes = 0;
  for (size_t i = 0; i < keep.size(); ++i)
    bytes += keep[i] ? keep[i]->growth(outputs_[i].stored, outputs_[i].shape) : 0;
  return static_cast<int64_t>(bytes);
}

void RecordedPlan::poison() {
  for (const auto& block : arena_.blocks) {
    if (!block) continue;
    device_.fill(*block, 0, block->size(),
                 [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); });
  }
}

PlanReport RecordedPlan::report() const {
  PlanReport report{plan_.program.reports};
  for (const Transfer& output : outputs_) report.outputs.push_back({"", output.dtype, output.shape});
  for (size_t i = 0; i < sizes_.size(); ++i) {
    if (plan_.weights[i].buffer) report.weight_bytes += kept_bytes(sizes_[i], plan_.limits);
    if (plan_.program.memories[i].streamed) report.streamed_bytes += sizes_[i];
  }
  for (const int64_t block : layout_.blocks) report.activation_bytes += block;
  return report;
}

}  // namespace gingham::runtime
