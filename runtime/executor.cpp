#include "runtime/executor.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/memory/carried_values.h"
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
  CarriedValues carried{options.carries};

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

  /// Returns the outputs that go to the host. Only with `commit` does it assign the states and other
  /// variables.
  std::vector<Tensor> run(Call call, bool commit = false) {
    if (!carried.empty()) return run_carrying(call, commit);
    return finish(call, run_with_retries(call), commit);
  }

  std::vector<Tensor> run_carrying(Call call, bool commit) {
    const std::span<const Operand> given = call.inputs;
    const std::vector<Destination> destinations = carried.among(call.destinations);
    call.destinations = destinations;
    for (std::exception_ptr first_failure;;) {
      const std::vector<Operand> inputs = carried.among(given, *device);
      call.inputs = inputs;
      try {
        std::vector<Operand> outputs = run_with_retries(call);
        if (carried.was_misread(outputs) && carried.guess_again()) continue;
        std::vector<Tensor> tensors = finish(call, std::move(outputs), commit);
        if (commit) carried.commit(context.budget);
        return tensors;
      } catch (const DeviceError&) {
        throw;
      } catch (const Error&) {
        if (!first_failure) first_failure = std::current_exception();
        if (!carried.guess_again()) std::rethrow_exception(first_failure);
      }
    }
  }

  std::vector<Tensor> finish(const Call& call, std::vector<Operand> outputs, bool commit) {
    const auto& states = dispatcher.latest().states;
    const size_t count = outputs.size() - states.size();
    std::vector<Tensor> tensors;
    std::vector<TensorInfo> reported;
    for (size_t i = 0; i < outputs.size(); ++i) {
      Variable* variable = i >= count                     ? &context.states[states[i - count].name]
                           : i < call.destinations.size() ? call.destinations[i].variable
                                                          : nullptr;
      if (variable && commit) variable->assign(std::move(outputs[i]));
      if (variable) continue;
      tensors.push_back(std::move(outputs[i].tensor));
      if (call.report) reported.push_back(call.report->outputs[i]);
    }
    if (call.report) call.report->outputs = std::move(reported);
    return tensors;
  }

  std::vector<Operand> run_with_retries(Call call) {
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
  return parts_->run({inputs, destinations}, true);
}

PlanReport Executor::prepare(std::span<const Tensor> inputs) {
  PlanReport report;
  parts_->run({.inputs = on_host(inputs), .report = &report, .dry = true});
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

void Executor::reset_states() {
  parts_->context.states.clear();
  parts_->carried.reset();
}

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
