#include <gingham/session.h>

#include <algorithm>
#include <cmath>

#include "api/batch_split.h"
#include "api/device_tensor_state.h"
#include "api/parameters.h"
#include "api/precision.h"
#include "devices/discovery/catalog.h"
#include "frontend/gingham_file/model_file.h"
#include "frontend/model.h"
#include "frontend/weight_files.h"
#include "runtime/execute/transfer_queue.h"
#include "runtime/tune/tuner.h"
#include "support/error_context.h"
#include "support/hash.h"
#include "support/log.h"

namespace gingham {

struct Session::State {
  ~State() {
    for (size_t i = 0; i < executors.size(); ++i) {
      const auto lock = devices[i].state_->claim();
      executors[i].reset();
    }
  }

  /// Calls `action` with the executor of a device that no other thread is using.
  template <typename Action>
  auto with(size_t device, Action action) {
    const auto lock = devices[device].state_->claim();
    return naming(model.source(),
                  [&] { return files.while_unchanged([&] { return action(*executors[device]); }); });
  }

  /// Returns the outputs that come to the host.
  std::vector<Tensor> run_on(size_t device, std::span<const Tensor> inputs,
                             std::span<const runtime::Destination> destinations = {}) {
    return with(device, [&](runtime::Executor& executor) {
      return executor.run(runtime::on_host(inputs), destinations);
    });
  }

  runtime::Variable& variable_of(const DeviceTensor& tensor, const std::string& use) const {
    if (tensor.state_->owner != devices[0].state_)
      fail("the tensor for '{}' is on another Device than the session; make both from the same one", use);
    return tensor.state_->variable;
  }

  DeviceTensor& parameter(const std::string& name) {
    const auto found = parameters.find(name);
    if (found == parameters.end())
      fail("there is no parameter '{}'; a weight becomes one if the session's option `parameters` names it",
           name);
    return found->second;
  }

  /// Puts the parameters on the device.
  std::vector<runtime::Parameter> add_parameters(const std::vector<std::string>& names) {
    std::vector<runtime::Parameter> all;
    for (const frontend::NamedWeight* weight : choose_parameters(model.definition(), names)) {
      if (devices.size() > 1)
        fail("a session with parameters runs on one device, but {} were given", devices.size());
      const DeviceTensor tensor =
          files.while_unchanged([&] { return DeviceTensor(devices[0], weight->tensor); });
      parameters.emplace(weight->name, tensor);
      all.push_back({weight->name, weight->tensor.dtype(), weight->tensor.shape(), &tensor.state_->variable});
    }
    return all;
  }

  /// Shares the rows out by the devices' speeds, if the model allows it.
  std::vector<Tensor> run_split(std::span<const Tensor> inputs) {
    const auto run_whole = [&](std::string_view reason) {
      log_once(LogLevel::Notice,
               fmt::format("{} runs on {} alone: {}", model.source(), devices[0].info().id, reason));
      return run_on(0, inputs);
    };
    const BatchInputs batch(model.info(), inputs);
    if (batch.rows == 0) return run_whole("it has no free batch axis to split");
    double all_speed = 0, speed_so_far = 0;
    for (const Device& device : devices) all_speed += device.info().gflops;
    std::vector<int64_t> ends{0};
    for (const Device& device : devices) {
      speed_so_far += device.info().gflops;
      ends.push_back(std::llround(static_cast<double>(batch.rows) * speed_so_far / all_speed));
    }
    const std::shared_ptr<const RowUse> use = row_uses.find(model, inputs, batch);
    if (!use->obstacle.empty()) return run_whole(use->obstacle);
    for (size_t i = 0; i < devices.size(); ++i) {
      if (ends[i + 1] > ends[i] && !use->admits(ends[i + 1] - ends[i]))
        return run_whole("its layers depend on the number of rows");
    }

    std::vector<std::pair<int64_t, std::future<std::vector<Tensor>>>> parts;
    for (size_t i = 0; i < devices.size(); ++i) {
      const int64_t count = ends[i + 1] - ends[i];
      if (count == 0) continue;
      log_message(LogLevel::Debug, "{} takes {} of {} rows", devices[i].info().id, count, batch.rows);
      parts.emplace_back(count, std::async(std::launch::async, &State::run_on, this, i,
                                           batch.take(inputs, ends[i], count, count),
                                           std::span<const runtime::Destination>()));
    }
    if (parts.size() == 1) return parts[0].second.get();
    RowCollector outputs(model.info(), *use, batch.rows);
    for (auto& [count, part] : parts) outputs.add(part.get(), count, count);
    return outputs.take();
  }

  Model model;
  std::vector<Device> devices;
  MappedFiles files = files_of(model.definition());
  RowUses row_uses;
  /// Guarded by the first device's claim().
  std::map<std::string, DeviceTensor> parameters;
  std::vector<std::unique_ptr<runtime::Executor>> executors;
  /// For each device.
  std::vector<runtime::TuningCache> tuning_caches;
  /// Of the first device.
  ir::Target target;
  DType floats = DType::Float32;
};

Session::Session(Model model, const SessionOptions& options)
    : Session(std::move(model),
              open_devices({.device = options.device, .experimental = options.experimental}), options) {}

Session::Session(Model model, const SessionOptions& options, std::vector<Device> devices)
    : state_(new State{model.with_carry(options.carry), std::move(devices)}, DeleteWhileDriversLast()) {
  if (state_->devices.empty()) fail("a session needs a device");
  if (options.memory_budget < 0) fail("the memory budget cannot be {} bytes", options.memory_budget);
  const std::vector<runtime::Parameter> parameters =
      naming(state_->model.source(), [&] { return state_->add_parameters(options.parameters); });
  const frontend::Model& definition = state_->model.definition();
  for (const Device& device : state_->devices) {
    const auto lock = device.state_->claim();
    ir::Target target = device.state_->device->target();
    const DType floats = storage_type(options.precision, target);
    if (options.precision == "auto")
      log_message(LogLevel::Notice, "precision: {} on {}", floats == DType::Float16 ? "fp16" : "fp32",
                  device.info().id);
    if (!options.target.empty()) target = devices::retarget(target, options.target);
    const size_t place = state_->executors.size();
    if (place == 0) std::tie(state_->target, state_->floats) = std::pair(target, floats);
    const runtime::TuningCache& tuned = state_->tuning_caches.emplace_back(
        state_->model.info(), definition.tuned, device.info().name, target);
    // Devices that share a batch must not draw the same numbers for their rows.
    const uint64_t seed = place == 0 ? options.seed : mix(Hash{options.seed}, place).low;
    const runtime::Options settings{.target = target,
                                    .seed = seed,
                                    .choices = tuned.choices(),
                                    .floats = floats,
                                    .memory_budget = options.memory_budget,
                                    .free_memory = [device] { return device.memory().free; },
                                    .parameters = parameters,
                                    .carries = definition.carries};
    state_->executors.push_back(std::make_unique<runtime::Executor>(
        device.state_->device, (definition.whole ? *definition.whole : definition).lower, settings));
  }
}

std::vector<Tensor> Session::run(std::vector<Tensor> inputs) const {
  inputs = model().fit_inputs(std::move(inputs));
  if (devices().size() == 1) return state_->run_on(0, inputs);
  return naming(model().source(), [&] { return state_->run_split(inputs); });
}

void Session::run_into(std::vector<Tensor> inputs, const std::vector<std::span<std::byte>>& outputs) const {
  const std::vector<TensorInfo>& declared = model().info().outputs;
  if (outputs.size() != declared.size()) {
    fail("{}: the model has {} outputs, but got {} buffers", model().source(), declared.size(),
         outputs.size());
  }
  inputs = model().fit_inputs(std::move(inputs));
  const auto overlaps_an_input = [&](std::span<std::byte> buffer) {
    return std::ranges::any_of(inputs, [&](const Tensor& input) {
      return std::less{}(input.bytes().data(), buffer.data() + buffer.size()) &&
             std::less{}(buffer.data(), input.bytes().data() + input.bytes().size());
    });
  };
  std::vector<runtime::Destination> destinations;
  for (const std::span<std::byte> buffer : outputs) destinations.push_back({.buffer = buffer});
  const std::vector<Tensor> results = devices().size() > 1 || std::ranges::any_of(outputs, overlaps_an_input)
                                          ? run(inputs)
                                          : state_->run_on(0, inputs, destinations);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].bytes().size() == outputs[i].size()) continue;
    fail("{}: output '{}' is {} {}, of {} bytes, but its buffer has {}", model().source(), declared[i].name,
         name(results[i].dtype()), to_string(results[i].shape()), results[i].bytes().size(),
         outputs[i].size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].bytes().data() != outputs[i].data())
      std::ranges::copy(results[i].bytes(), outputs[i].data());
  }
}

std::vector<Tensor> Session::run_on_device(const std::vector<std::variant<Tensor, DeviceTensor>>& inputs,
                                           const std::map<std::string, DeviceTensor>& keep) const {
  const ModelInfo& info = model().info();
  return state_->with(0, [&](runtime::Executor& executor) {
    if (inputs.size() != info.inputs.size()) {
      fail("the model has {} inputs, but got {}", info.inputs.size(), inputs.size());
    }
    std::vector<runtime::Operand> operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const auto* tensor = std::get_if<Tensor>(&inputs[i])) {
        operands.push_back({model().fit_input(i, *tensor)});
        continue;
      }
      const TensorInfo& input = info.inputs[i];
      runtime::DeviceArray array =
          *state_->variable_of(std::get<DeviceTensor>(inputs[i]), input.name).value.array;
      if (array.dtype != input.dtype) {
        fail("input '{}' takes {}, but the device tensor holds {}", input.name, name(input.dtype),
             name(array.dtype));
      }
      array.shape = model().fit_shape(i, array.shape);
      operands.push_back({.array = std::move(array)});
    }
    std::vector<runtime::Destination> destinations(info.outputs.size());
    for (const auto& [port, tensor] : keep) {
      const size_t i = std::ranges::find(info.outputs, port, &TensorInfo::name) - info.outputs.begin();
      if (i == info.outputs.size()) fail("the model has no output '{}'", port);
      runtime::Variable* variable = &state_->variable_of(tensor, port);
      if (std::ranges::count(destinations, variable, &runtime::Destination::variable) > 0)
        fail("output '{}' is to go into the same tensor as another", port);
      destinations[i].variable = variable;
    }
    return executor.run(operands, destinations);
  });
}

std::future<std::vector<Tensor>> Session::run_async(std::vector<Tensor> inputs) const {
  return std::async(std::launch::async, &Session::run, *this, std::move(inputs));
}

std::vector<Tensor> Session::predict(std::vector<Tensor> inputs, int64_t batch_size,
                                     const std::function<void(int64_t, int64_t)>& progress) const {
  if (batch_size < 1) fail("the batch size must be at least 1, not {}", batch_size);
  BatchInputs batch(model().info(), inputs);
  if (!batch.fixed) {
    inputs = model().fit_inputs(std::move(inputs));
    batch = BatchInputs(model().info(), inputs);
  }
  if (batch.fixed ? batch.rows == 0 : batch.rows <= batch_size) return run(std::move(inputs));

  int64_t step = batch.fixed.value_or(batch_size);
  // Inputs of a fixed batch fit the model only once they are cut to its size.
  const std::vector<Tensor> sample =
      batch.fixed ? model().fit_inputs(batch.take(inputs, 0, 1, step)) : inputs;
  const std::shared_ptr<const RowUse> use = state_->row_uses.find(model(), sample, batch);
  if (batch.fixed && !use->obstacle.empty()) {
    fail("{}: the model takes {} rows, not {}, and they cannot be run in parts: {}", model().source(), step,
         batch.rows, use->obstacle);
  }
  // A model may treat a single row otherwise, as when it squeezes all axes of size 1.
  if (!batch.fixed && step == 1 && !use->admits(1)) step = 2;
  if (!batch.fixed && !use->admits(step)) {
    log_message(LogLevel::Info, "all {} rows are run at once: {}", batch.rows,
                use->obstacle.empty() ? "the model's layers depend on their number" : use->obstacle);
    std::vector<Tensor> outputs = run(std::move(inputs));
    if (progress) progress(batch.rows, batch.rows);
    return outputs;
  }

  RowCollector outputs(model().info(), *use, batch.rows);
  for (int64_t first = 0; first < batch.rows; first += step) {
    const int64_t count = std::min(step, batch.rows - first);
    const int64_t size = !batch.fixed && use->admits(count) ? count : step;
    naming(model().source(), [&] { outputs.add(run(batch.take(inputs, first, count, size)), count, size); });
    if (progress) progress(first + count, batch.rows);
  }
  return outputs.take();
}

PlanReport Session::prepare(std::vector<Tensor> inputs) const {
  inputs = model().fit_inputs(std::move(inputs));
  return state_->with(0, [&](runtime::Executor& executor) { return executor.prepare(inputs); });
}

std::vector<double> Session::profile(std::vector<Tensor> inputs) const {
  inputs = model().fit_inputs(std::move(inputs));
  return state_->with(0, [&](runtime::Executor& executor) { return executor.profile(inputs); });
}

std::vector<KernelCheck> Session::verify(std::vector<Tensor> inputs, const VerifyOptions& options) const {
  if (options.samples < 1) fail("at least 1 sample must be checked, not {}", options.samples);
  if (!(options.tolerance > 0 && options.tolerance < 1))
    fail("the tolerance must be between 0 and 1, not {}", options.tolerance);
  inputs = model().fit_inputs(std::move(inputs));
  return state_->with(0, [&](runtime::Executor& executor) { return executor.verify(inputs, options); });
}

TuneReport Session::tune(std::vector<Tensor> inputs, const TuneOptions& options) const {
  if (!(options.seconds > 0)) fail("the time for tuning must be above 0 seconds, not {}", options.seconds);
  inputs = model().fit_inputs(std::move(inputs));
  return state_->with(0, [&](runtime::Executor& executor) {
    executor.forget_plans();
    return runtime::tune(executor, state_->floats, inputs, options, state_->tuning_caches[0]);
  });
}

void Session::save(const std::filesystem::path& path) const {
  std::map<std::string, Tensor> values;
  const std::string tuned = state_->with(0, [&](runtime::Executor&) {
    for (const auto& [name, tensor] : state_->parameters)
      values[name] = runtime::TransferQueue(*device().state_->device).fetch(tensor.state_->variable.value);
    return state_->tuning_caches[0].text();
  });
  const Model present = values.empty() ? model() : model().with_weights(std::move(values));
  frontend::gingham_file::save(present.definition(), tuned, path);
}

std::map<std::string, DeviceTensor> Session::parameters() const {
  const auto lock = device().state_->claim();
  return state_->parameters;
}

void Session::set_parameter(const std::string& name, const Tensor& values) const {
  state_->with(0, [&](runtime::Executor& executor) {
    runtime::Variable& variable = state_->parameter(name).state_->variable;
    const runtime::Parameter& parameter = executor.parameter(name);
    const Tensor rounded =
        is_float(values.dtype()) && is_float(parameter.dtype) ? values.cast(parameter.dtype) : values;
    parameter.require_type(rounded.dtype(), rounded.shape());
    runtime::TransferQueue(*device().state_->device).write(rounded, variable);
  });
}

void Session::set_parameter(const std::string& name, const DeviceTensor& tensor) const {
  state_->with(0, [&](runtime::Executor& executor) {
    DeviceTensor& held = state_->parameter(name);
    const runtime::Variable& variable = state_->variable_of(tensor, name);
    executor.parameter(name).require_type(variable.value.dtype(), variable.value.shape());
    executor.parameter(name).variable = &variable;
    held = tensor;
  });
}

void Session::reset_states() const {
  for (size_t i = 0; i < devices().size(); ++i)
    state_->with(i, [](runtime::Executor& executor) { executor.reset_states(); });
}

const Model& Session::model() const { return state_->model; }
const std::vector<Device>& Session::devices() const { return state_->devices; }

std::vector<std::string> target_names() { return ir::family_names(); }

std::vector<Listing> Session::stages(std::vector<Tensor> inputs) const {
  inputs = model().fit_inputs(std::move(inputs));
  return naming(model().source(), [&] {
    return runtime::list_stages(model().definition().lower, inputs, state_->target, state_->floats);
  });
}

std::vector<Listing> list_stages(const Model& model, std::vector<Tensor> inputs, std::string_view target,
                                 std::string_view api, std::string_view precision) {
  if (api != "opencl" && api != "vulkan") fail("unknown API '{}'; the APIs are opencl and vulkan", api);
  inputs = model.fit_inputs(std::move(inputs));
  const ir::Target typical =
      devices::typical_target(api == "vulkan" ? ir::Language::Glsl : ir::Language::OpenCL, target);
  return naming(model.source(), [&] {
    return runtime::list_stages(model.definition().lower, inputs, typical, storage_type(precision, typical));
  });
}

}  // namespace gingham
