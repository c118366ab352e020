#include "codegen/verify/instrument.h"

#include <algorithm>

#include "codegen/verify/stage_check.h"

namespace gingham::codegen {
namespace {

/// The trips of each loop that are checked. The first two use the two copies of a carried value.
constexpr int64_t kCheckedTrips = 3;

/// How many times float32's error is to be expected with a type.
double coarseness(DType dtype) { return dtype == DType::BFloat16 ? 400 : dtype == DType::Float16 ? 50 : 1; }

double coarseness(std::span<const Program::Step> steps, const Program& program) {
  double most = 1;
  for (const Program::Step& step : steps) {
    if (const auto* loop = std::get_if<Program::Loop>(&step.kind)) {
      most = std::max(most, coarseness(loop->body, program));
    } else if (const auto* launch = std::get_if<Program::Launch>(&step.kind)) {
      for (const auto& binding : launch->bindings)
        most = std::max(most, coarseness(program.memories[binding.memory].stored));
    }
  }
  return most;
}

/// The whole of each buffer as it is stored, and then each step, up to kCheckedTrips.
std::vector<Program::Region> operands_of(const StageCheck& check, const Context& context,
                                         ProgramBuilder& builder) {
  std::vector<Program::Region> regions;
  for (const auto& [id, input] : check.buffers())
    regions.push_back(builder.region({context.layouts.buffers()[id].stored, input.shape()}, {id}));
  for (const Expr& step : check.steps()) {
    // A host call has no scalars, but it can read a table of the numbers at a place that a step decides.
    const Axis trip(kCheckedTrips + 1);
    const int table = context.layouts[context.constants.add({trip}, cast(DType::Int32, trip))].buffer;
    regions.push_back(builder.region({DType::Int32, {}}, {table, min(step, kCheckedTrips)}));
  }
  return regions;
}

StageCheck::Memory memory_of(const StageCheck& check, std::span<const Tensor> operands) {
  StageCheck::Memory memory;
  for (const auto& [id, input] : check.buffers()) memory.emplace(input, operands[memory.size()]);
  return memory;
}

}  // namespace

void add_checked(const Stage& stage, const VerifyOptions& options, const Context& context,
                 ProgramBuilder& builder, Program::Steps& steps, const std::function<void()>& add_launches) {
  Program& program = builder.program();
  const auto first_step = std::ssize(steps), first_report = std::ssize(program.reports);
  add_launches();
  const auto check = std::make_shared<const StageCheck>(stage, context);
  const std::vector<Program::Region> operands = operands_of(*check, context, builder);

  double scale = coarseness(std::span(steps).subspan(first_step), program);
  for (const auto& [id, input] : check->buffers()) scale = std::max(scale, coarseness(input.dtype()));
  const auto result = program.checks.emplace_back(
      std::make_shared<KernelCheck>(KernelCheck{.first_kernel = static_cast<int>(first_report),
                                                .last_kernel = static_cast<int>(program.reports.size()) - 1,
                                                .layers = stage.origins,
                                                .tolerance = options.tolerance * scale}));

  // An ordered stage overwrites what it reads.
  const auto earlier = std::make_shared<std::optional<StageCheck::Memory>>();
  const auto remember = [check, earlier](std::span<const Tensor> tensors) {
    *earlier = memory_of(*check, tensors);
    return std::vector<Tensor>();
  };
  const auto compare = [check, earlier, result, options](std::span<const Tensor> tensors) {
    const StageCheck::Memory after = memory_of(*check, tensors), before = earlier->value_or(after);
    earlier->reset();
    StageCheck::Trips trips;
    for (const Expr& step : check->steps())
      trips.emplace(step->value.integer, tensors[after.size() + trips.size()].integer(0));
    if (std::ranges::all_of(trips, [](const auto& trip) { return trip.second < kCheckedTrips; }))
      check->compare(before, after, trips, options, *result);
    return std::vector<Tensor>();
  };
  if (stage.ordered)
    steps.insert(steps.begin() + first_step, {Program::HostCall{{"verify", remember}, operands}});
  steps.push_back({Program::HostCall{{"verify", compare}, operands}});
}

}  // namespace gingham::codegen
