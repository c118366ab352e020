#include "runtime/execute/recorded_plan.h"

#include <algorithm>

#include "ir/index/symbols.h"
#include "ir/transforms/fold.h"
#include "ir/transforms/rewrite.h"
#include "support/sizes.h"

namespace gingham::runtime {

using codegen::Program;

namespace {

/// Whether kernels that expect elements of type `stored` can use the operand where it is.
bool can_bind(const Operand& operand, DType stored) {
  return operand.array && operand.stored() == stored && operand.array->is_dense();
}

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

RecordedPlan::RecordedPlan(const Plan& plan, const Call& call, std::span<const Operand> outputs,
                           devices::Device& device, Budget& budget)
    : plan_(plan),
      symbols_(call.symbols.begin(), call.symbols.end()),
      device_(device),
      arena_(budget.arena),
      recording_(std::make_unique<Recording>()) {
  const Program& program = plan.program;
  for (const Program::Memory& memory : program.memories) sizes_.push_back(evaluate(memory.bytes));
  for (size_t i = 0; i < call.inputs.size(); ++i) bind(program.inputs[i], call.inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) bind(program.outputs[i], outputs[i]);
  layout_ = plan.lay_out(symbols_, [&](int memory) { return bound_.contains(memory); });
  arena_.provide(device, layout_.blocks, budget.room(), !symbols_.empty());
  generation_ = arena_.generation;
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

void RecordedPlan::bind(const Program::Region& region, const Operand& operand) {
  auto& array = arrays_.emplace_back();
  if (!can_bind(operand, plan_.program.memories[region.banks[0]].stored)) return;
  array = operand.array->blocks[0];
  for (const int bank : region.banks)
    bound_[bank] = operand.array->at(plan_.program.memories[bank].first * bits(operand.stored()) / 8);
}

bool RecordedPlan::is_stale() const {
  return generation_ != arena_.generation ||
         std::ranges::any_of(arrays_, [](const auto& array) { return array && array->expired(); });
}

bool RecordedPlan::serves(const Call& call, std::span<const Operand> outputs) const {
  size_t next = 0;
  const auto is_recorded = [&](const Operand& operand, const DeviceView& view) {
    const auto& array = arrays_[next++];
    return can_bind(operand, view.stored) ? array && array->lock() == operand.array->blocks[0] : !array;
  };
  return std::ranges::equal(symbols_, call.symbols) &&
         std::ranges::equal(call.inputs, inputs_, is_recorded) &&
         std::ranges::equal(outputs, outputs_, is_recorded);
}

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
  if (const auto array = bound_.find(memory); array != bound_.end())
    return {array->second.buffer, array->second.offset, length, written};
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
      if (region.banks.size() == 1 && !bound_.contains(memory) && sizes_[memory] >= kFewestBytes &&
          program.memories[memory].stored == region.type.dtype)
        host_pointers_[memory] = nullptr;
    }
  }
}

const std::byte** RecordedPlan::host_pointer_for(const Program::Region& region) {
  const auto found = host_pointers_.find(region.banks[0]);
  return found == host_pointers_.end() ? nullptr : &found->second;
}

DeviceView RecordedPlan::locate(const Program::Region& region, const Trips& trips) const {
  DeviceView view = plan_.describe(region, symbols_);
  int64_t skipped = evaluate(region.offset, trips) * bits(view.stored) / 8;
  int64_t left = byte_count(view.stored, view.shape);
  for (const int bank : region.banks) {
    const int64_t start = std::min(skipped, sizes_[bank]), length = std::min(left, sizes_[bank] - start);
    const devices::Binding whole = binding(bank, false);
    if (length > 0) view.pieces.push_back({whole.buffer, whole.offset + start, static_cast<size_t>(length)});
    skipped -= start;
    left -= length;
  }
  return view;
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
      [&](const codegen::RangeCheck& check) { return check.is_violated(words.values<int32_t>()); });
  if (!violated.empty()) throw RangeViolation(std::move(violated));
}

void RecordedPlan::play(Recording& recording, TransferQueue& queue, std::span<double> seconds) {
  for (Recording::Segment& segment : recording.segments) {
    for (const int memory : segment.streamed) stream(memory);
    if (!seconds.empty() && !segment.dispatches.empty()) {
      const std::vector<double> each = device_.time(segment.dispatches);
      for (size_t i = 0; i < each.size(); ++i) seconds[segment.reports[i]] += each[i];
    } else if (!segment.dispatches.empty()) {
      if (!segment.commands) segment.commands = device_.record(segment.dispatches);
      device_.submit(*segment.commands);
    }
    if (segment.step) play_step(*segment.step, segment.trips, segment.parts, queue, seconds);
  }
}

void RecordedPlan::play_step(const Program::Step& step, Trips trips, std::vector<Recording>& parts,
                             TransferQueue& queue, std::span<double> seconds) {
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
    std::vector<DeviceView> operands, results;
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
    if (arrays_[i]) continue;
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

std::vector<size_t> RecordedPlan::place_outputs(const Call& call, std::span<Operand> outputs) {
  std::vector<size_t> unread;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].array) continue;
    const DeviceView& view = outputs_[i];
    const std::span<std::byte> buffer =
        i < call.destinations.size() ? call.destinations[i].buffer : std::span<std::byte>();
    const bool into_buffer = !buffer.empty() && view.stored == view.dtype &&
                             std::ssize(buffer) == byte_count(view.dtype, view.shape);
    outputs[i].tensor = into_buffer ? Tensor::view(view.dtype, view.shape, buffer)
                                    : arena_.results.uninitialized(view.stored, view.shape);
    const std::byte** host_pointer = host_pointer_for(plan_.program.outputs[i]);
    // Kernels write whole, aligned vectors.
    if (host_pointer &&
        (!into_buffer || (reinterpret_cast<uintptr_t>(buffer.data()) | buffer.size()) % 64 == 0)) {
      *host_pointer = outputs[i].tensor.bytes().data();
    } else {
      unread.push_back(i);
    }
  }
  return unread;
}

void RecordedPlan::run(const Call& call, std::span<Operand> outputs) {
  if (call.poison) poison(device_, arena_.blocks);
  TransferQueue queue(device_, &arena_.results);
  for (auto& [memory, address] : host_pointers_) address = nullptr;
  place_inputs(call.inputs, queue);
  const std::vector<size_t> unread = place_outputs(call, outputs);
  if (range_words_) queue.upload({Tensor(DType::Int32, range_words_->shape)}, *range_words_);

  std::span<double> seconds;
  if (call.seconds) seconds = std::span(*call.seconds).last(plan_.program.reports.size());
  play(*recording_, queue, seconds);

  for (const size_t i : unread) queue.read(outputs_[i], outputs[i].tensor);
  if (range_words_) {
    check_ranges(queue.download({&*range_words_, 1})[0]);
  } else {
    queue.download({});
  }
  for (const size_t i : unread) {
    if (outputs_[i].stored != outputs_[i].dtype)
      outputs[i].tensor = outputs[i].tensor.cast(outputs_[i].dtype);
  }
}

PlanReport RecordedPlan::report() const {
  PlanReport report{plan_.program.reports};
  for (const DeviceView& output : outputs_) report.outputs.push_back({"", output.dtype, output.shape});
  for (size_t i = 0; i < sizes_.size(); ++i) {
    if (plan_.weights[i].buffer) report.weight_bytes += kept_bytes(sizes_[i], plan_.limits);
    if (plan_.program.memories[i].streamed) report.streamed_bytes += sizes_[i];
  }
  report.activation_bytes = layout_.bytes();
  return report;
}

}  // namespace gingham::runtime
