#include "runtime/executor.h"

#include <algorithm>
#include <utility>

#include "runtime/specialize/retry_policy.h"

namespace gingham::runtime {

struct Executor::Parts {
  std::shared_ptr<devices::Device> device;
  Options options;
  CompileContext context{
      *device,
      options.target.value_or(device->target()),
      {.fuse = options.fuse, .choices = options.choices.get(), .storage = {options.floats}},
      options.seed,
      {*device, options.memory_budget, options.free_memory},
      options.parameters};
  Dispatcher dispatcher;

  Parts(std::shared_ptr<devices::Device> on, ir::Lowering lowering, Options given)
      : device(std::move(on)), options(std::move(given)), dispatcher(context, std::move(lowering)) {}

  std::vector<Operand> with_parameters(std::span<const Operand> inputs) const {
    std::vector<Operand> all(inputs.begin(), inputs.end());
    for (const Parameter& parameter : context.parameters) {
      const Operand& value = all.emplace_back(parameter.variable->value);
      parameter.require_type(value.dtype(), value.shape());
    }
    return all;
  }

  std::vector<Operand> run(Call call) {
    call.poison = options.poison;
    std::vector<Operand> inputs;
    if (!context.parameters.empty()) call.inputs = inputs = with_parameters(call.inputs);
    for (RetryPolicy policy(context, dispatcher);;) {
      try {
        std::vector<Operand> outputs = dispatcher.run(call);
        policy.succeeded();
        return outputs;
      } catch (...) {
        policy.recover();
      }
    }
  }
};

Executor::Executor(std::shared_ptr<devices::Device> device, ir::Lowering lowering, Options options)
    : parts_(std::make_unique<Parts>(std::move(device), std::move(lowering), std::move(options))) {}

Executor::~Executor() {
  reset_states();
  parts_->dispatcher.clear();
}

std::vector<Tensor> Executor::run(std::span<const Operand> inputs,
                                  std::span<const Destination> destinations) {
  std::vector<Operand> outputs = parts_->run({inputs, destinations});
  const auto& states = parts_->dispatcher.latest().states;
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    parts_->context.states[state->name].assign(std::move(outputs.back()));
    outputs.pop_back();
  }
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i < destinations.size() && destinations[i].variable) {
      destinations[i].variable->assign(std::move(outputs[i]));
    } else {
      tensors.push_back(std::move(outputs[i].tensor));
    }
  }
  return tensors;
}

PlanReport Executor::prepare(std::span<const Tensor> inputs) {
  PlanReport report;
  parts_->run({.inputs = on_host(inputs), .report = &report, .dry = true});
  report.outputs.resize(report.outputs.size() - parts_->dispatcher.latest().states.size());
  report.compilations = parts_->dispatcher.compilations();
  return report;
}

std::vector<double> Executor::profile(std::span<const Tensor> inputs) {
  std::vector<double> seconds;
  parts_->run({.inputs = on_host(inputs), .seconds = &seconds});
  return seconds;
}

std::vector<KernelCheck> Executor::verify(std::span<const Tensor> inputs, const VerifyOptions& options) {
  const auto compile_with = [&](const std::optional<VerifyOptions>& checking) {
    forget_plans();
    parts_->context.compiler.verify = checking;
  };
  compile_with(options);
  try {
    parts_->run({on_host(inputs)});
  } catch (...) {
    compile_with({});
    throw;
  }
  std::vector<KernelCheck> checks;
  int earlier = 0;
  for (const Subgraph& subgraph : parts_->dispatcher.latest().subgraphs) {
    if (!subgraph.plan) continue;
    subgraph.plan->for_each_program([&](const codegen::Program& program) {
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

Parameter& Executor::parameter(std::string_view name) {
  return *std::ranges::find(parts_->context.parameters, name, &Parameter::name);
}

void Executor::reset_states() { parts_->context.states.clear(); }

std::unique_ptr<Executor> Executor::trial(std::shared_ptr<codegen::ScheduleChoices> choices) const {
  Options options = parts_->options;
  options.choices = std::move(choices);
  options.poison = true;
  options.parameters = parts_->context.parameters;
  return std::make_unique<Executor>(parts_->device, parts_->dispatcher.lowering(), std::move(options));
}

void Executor::forget_plans() {
  parts_->dispatcher.clear();
  parts_->context.history = {};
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
