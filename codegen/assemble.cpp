#include "codegen/assemble.h"
#include "codegen/verify/instrument.h"

namespace gingham::codegen {
namespace {

void add_launches(Task& task, ScheduleChoices* choices, ProgramBuilder& builder, Program::Steps& steps) {
  // A tile fusion spreads its blocks over work-groups. Any other pipeline's blocks are the trips of a loop.
  const bool loops = task.pipeline->block && !task.pipeline->fusion;
  if (loops) steps.push_back({Program::Loop{*task.pipeline->block}});
  for (ScheduledKernel& kernel : task.kernels) {
    // Skip a kernel whose stores are all out of bounds: it binds no buffer.
    if (kernel.lowered.bindings.empty()) continue;
    Program::Launch launch = builder.launch(kernel);
    kernel.number = launch.kernel;
    (loops ? std::get<Program::Loop>(steps.back().kind).body : steps).push_back({std::move(launch)});
    if (choices && choices->launches) choices->launches->push_back(kernel.offers);
  }
}

}  // namespace

Program::Steps assemble(Tasks& tasks, const Context& context, const Options& options, ProgramBuilder& builder,
                        const BodyCompiler& compile_body) {
  Program::Steps steps;
  for (auto& step : tasks) {
    if (Task* task = std::get_if<Task>(&step)) {
      const auto add = [&] { add_launches(*task, options.choices, builder, steps); };
      options.verify ? add_checked(task->stage, *options.verify, context, builder, steps, add) : add();
    } else {
      add_control_flow(std::get<Control>(step), context.layouts, builder, compile_body, steps);
    }
  }
  return steps;
}

}  // namespace gingham::codegen
