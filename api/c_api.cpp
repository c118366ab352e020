#define GINGHAM_BUILDING_C_API
#include <fmt/ranges.h>
#include <gingham/c_api.h>
#include <gingham/gingham.h>

#include <algorithm>
#include <charconv>

#include "frontend/onnx/types.h"
#include "support/fail.h"

using namespace gingham;

namespace {

using Properties = std::map<std::string, std::string, std::less<>>;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
struct gingham_options {
  DeviceOptions device;
  LoadOptions load;
  SessionOptions session;
};
struct gingham_device_list {
  std::vector<Properties> devices;
  std::string advice;
};
struct gingham_device {
  Device device;
  Properties properties;
};
struct gingham_model {
  Model model;
};
struct gingham_tensor {
  Tensor tensor;
};
struct gingham_session {
  Session session;
};
// NOLINTEND(readability-identifier-naming)

namespace {

struct InvalidArgument : Error {
  using Error::Error;
};

thread_local std::string last_error_text;
thread_local const char* last_error = "";

gingham_status report(gingham_status status, const char* function, const char* message) noexcept {
  try {
    last_error_text = status == GINGHAM_INVALID_ARGUMENT ? fmt::format("{}: {}", function, message) : message;
    last_error = last_error_text.c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

/// Calls `action`, and turns whatever it throws into a status and a message.
template <typename Action>
gingham_status guarded(const char* function, Action action) noexcept {
  try {
    action();
    return GINGHAM_OK;
  } catch (const InvalidArgument& error) {
    return report(GINGHAM_INVALID_ARGUMENT, function, error.what());
  } catch (const DeviceError& error) {
    return report(GINGHAM_DEVICE_ERROR, function, error.what());
  } catch (const InternalError& error) {
    return report(GINGHAM_INTERNAL_ERROR, function, error.what());
  } catch (const Error& error) {
    return report(GINGHAM_ERROR, function, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return report(GINGHAM_ERROR, function, error.what());
  } catch (const std::bad_alloc&) {
    return report(GINGHAM_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return report(GINGHAM_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return report(GINGHAM_INTERNAL_ERROR, function, "an unknown exception");
  }
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail<InvalidArgument>("'{}' is NULL", name);
  return pointer;
}

/// Like guarded(), for a function whose result is a new handle with what `make` returns.
template <typename Handle, typename Make>
gingham_status create(const char* function, Handle** result, std::string_view name, Make make) noexcept {
  return guarded(function, [&] {
    *required(result, name) = nullptr;
    *result = std::make_unique<Handle>(make()).release();
  });
}

/// Calls `action`, which looks at nothing but the call's arguments, so that any Error is theirs.
template <typename Action>
auto checking_arguments(Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw InvalidArgument(error.what());
  }
}

template <typename T>
const T& at(const std::vector<T>& items, size_t position, std::string_view what) {
  if (position >= items.size())
    fail<InvalidArgument>("there is no {} at position {}; there are {}", what, position, items.size());
  return items[position];
}

gingham_options or_defaults(const gingham_options* options) { return options ? *options : gingham_options{}; }

std::filesystem::path utf8_path(std::string_view text) { return std::u8string(text.begin(), text.end()); }

void set_option(gingham_options& options, std::string_view key, std::string_view value) {
  const auto one_of = [&](const std::vector<std::string>& choices) {
    if (std::ranges::count(choices, value) == 0)
      fail("the option '{}' cannot be '{}'; it is one of {}", key, value, fmt::join(choices, ", "));
    return value;
  };
  if (key == "device") {
    options.device.device = value;
  } else if (key == "experimental") {
    options.device.experimental = one_of({"0", "1"}) == "1";
  } else if (key == "memory_provider") {
    options.device.memory_provider = one_of(memory_providers());
  } else if (key == "probe_command") {
    options.device.probe_command = utf8_path(value);
  } else if (key == "weights") {
    options.load.weights = utf8_path(value);
  } else if (key == "precision") {
    options.session.precision = one_of(precision_names());
  } else if (key == "target") {
    options.session.target = one_of(target_names());
  } else if (key == "memory_budget") {
    options.session.memory_budget = parse_size(value);
  } else if (key == "seed") {
    uint64_t seed = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), seed);
    if (error != std::errc() || end != value.data() + value.size())
      fail("the option 'seed' must be a whole number from 0 to 2^64 - 1, not '{}'", value);
    options.session.seed = seed;
  } else {
    fail("there is no option '{}'", key);
  }
}

Properties properties_of(const DeviceInfo& info) {
  return {{"id", info.id},
          {"api", info.api},
          {"name", info.name},
          {"vendor", info.vendor},
          {"type", info.type},
          {"driver", info.driver},
          {"target", info.target},
          {"tier", info.tier},
          {"reason", info.reason},
          {"features", fmt::to_string(fmt::join(info.features, ","))},
          {"memory_bytes", std::to_string(info.memory_bytes)},
          {"gflops", fmt::format("{:.1f}", info.gflops)},
          {"selected", info.selected ? "1" : "0"}};
}

void get_property(const Properties& properties, const char* key, const char** value) {
  const auto found = properties.find(required(key, "key"));
  if (found == properties.end()) fail<InvalidArgument>("a device has no property '{}'", key);
  *required(value, "value") = found->second.c_str();
}

/// `sizes` is null if the rank is free.
void describe(DType type, const Shape* sizes, gingham_dtype* dtype, int32_t* rank, const int64_t** shape) {
  if (dtype) *dtype = static_cast<gingham_dtype>(frontend::onnx::type_code(type));
  if (rank) *rank = sizes ? static_cast<int32_t>(sizes->size()) : -1;
  if (shape) *shape = sizes ? sizes->data() : nullptr;
}

void describe(const TensorInfo& info, const char** name, gingham_dtype* dtype, int32_t* rank,
              const int64_t** shape) {
  if (name) *name = info.name.c_str();
  describe(info.dtype, info.shape ? &*info.shape : nullptr, dtype, rank, shape);
}

std::span<const std::byte> bytes_at(const void* data, size_t size, std::string_view name) {
  return {static_cast<const std::byte*>(size > 0 ? required(data, name) : data), size};
}

Tensor view_of(gingham_dtype dtype, int32_t rank, const int64_t* shape, const void* data, size_t size) {
  return checking_arguments([&] {
    const std::optional<DType> type = frontend::onnx::dtype_for(dtype);
    if (!type) fail("{} is not a gingham_dtype", dtype);
    if (rank < 0) fail("the rank cannot be {}", rank);
    if (rank > 0) required(shape, "shape");
    return Tensor::view(*type, {shape, shape + rank}, bytes_at(data, size, "data"));
  });
}

/// A handle whose elements are aligned, and shared with nothing that the caller or the model holds.
gingham_tensor owning(Tensor tensor) {
  tensor.mutable_bytes();
  return {std::move(tensor)};
}

}  // namespace

const char* gingham_version() { return GINGHAM_VERSION; }

const char* gingham_last_error() { return last_error; }

gingham_status gingham_options_create(gingham_options** options) {
  return create(__func__, options, "options", [] { return gingham_options{}; });
}

gingham_status gingham_options_set(gingham_options* options, const char* key, const char* value) {
  return guarded(__func__, [&] {
    checking_arguments(
        [&] { set_option(*required(options, "options"), required(key, "key"), required(value, "value")); });
  });
}

void gingham_options_free(gingham_options* options) { delete options; }

gingham_status gingham_device_list_create(const gingham_options* options, gingham_device_list** list) {
  return create(__func__, list, "list", [&] {
    const DeviceList found = list_devices(or_defaults(options).device);
    gingham_device_list result{.advice = fmt::to_string(fmt::join(found.advice, "\n"))};
    for (const DeviceInfo& info : found.devices) result.devices.push_back(properties_of(info));
    return result;
  });
}

gingham_status gingham_device_list_size(const gingham_device_list* list, size_t* size) {
  return guarded(__func__, [&] { *required(size, "size") = required(list, "list")->devices.size(); });
}

gingham_status gingham_device_list_property(const gingham_device_list* list, size_t position, const char* key,
                                            const char** value) {
  return guarded(__func__,
                 [&] { get_property(at(required(list, "list")->devices, position, "device"), key, value); });
}

gingham_status gingham_device_list_advice(const gingham_device_list* list, const char** advice) {
  return guarded(__func__, [&] { *required(advice, "advice") = required(list, "list")->advice.c_str(); });
}

void gingham_device_list_free(gingham_device_list* list) { delete list; }

gingham_status gingham_device_open(const gingham_options* options, gingham_device** device) {
  return create(__func__, device, "device", [&] {
    const Device opened(or_defaults(options).device);
    return gingham_device{opened, properties_of(opened.info())};
  });
}

gingham_status gingham_device_property(const gingham_device* device, const char* key, const char** value) {
  return guarded(__func__, [&] { get_property(required(device, "device")->properties, key, value); });
}

void gingham_device_free(gingham_device* device) { delete device; }

gingham_status gingham_model_load(const char* path, const gingham_options* options, gingham_model** model) {
  return create(__func__, model, "model", [&] {
    return gingham_model{load(utf8_path(required(path, "path")), or_defaults(options).load)};
  });
}

gingham_status gingham_model_load_from_memory(const void* bytes, size_t size, const gingham_options* options,
                                              gingham_model** model) {
  return create(__func__, model, "model", [&] {
    const std::span<const std::byte> given = bytes_at(bytes, size, "bytes");
    const auto copy = std::make_shared<const std::vector<std::byte>>(given.begin(), given.end());
    return gingham_model{load_from_memory(*copy, copy, or_defaults(options).load)};
  });
}

gingham_status gingham_model_input_count(const gingham_model* model, size_t* count) {
  return guarded(__func__,
                 [&] { *required(count, "count") = required(model, "model")->model.info().inputs.size(); });
}

gingham_status gingham_model_output_count(const gingham_model* model, size_t* count) {
  return guarded(__func__,
                 [&] { *required(count, "count") = required(model, "model")->model.info().outputs.size(); });
}

gingham_status gingham_model_input(const gingham_model* model, size_t position, const char** name,
                                   gingham_dtype* dtype, int32_t* rank, const int64_t** shape) {
  return guarded(__func__, [&] {
    describe(at(required(model, "model")->model.info().inputs, position, "input"), name, dtype, rank, shape);
  });
}

gingham_status gingham_model_output(const gingham_model* model, size_t position, const char** name,
                                    gingham_dtype* dtype, int32_t* rank, const int64_t** shape) {
  return guarded(__func__, [&] {
    describe(at(required(model, "model")->model.info().outputs, position, "output"), name, dtype, rank,
             shape);
  });
}

void gingham_model_free(gingham_model* model) { delete model; }

gingham_status gingham_tensor_create(gingham_dtype dtype, int32_t rank, const int64_t* shape,
                                     const void* data, size_t size, gingham_tensor** tensor) {
  return create(__func__, tensor, "tensor", [&] { return owning(view_of(dtype, rank, shape, data, size)); });
}

gingham_status gingham_tensor_view(gingham_dtype dtype, int32_t rank, const int64_t* shape, const void* data,
                                   size_t size, gingham_tensor** tensor) {
  return create(__func__, tensor, "tensor",
                [&] { return gingham_tensor{view_of(dtype, rank, shape, data, size)}; });
}

gingham_status gingham_tensor_type(const gingham_tensor* tensor, gingham_dtype* dtype, int32_t* rank,
                                   const int64_t** shape) {
  return guarded(__func__, [&] {
    const Tensor& held = required(tensor, "tensor")->tensor;
    describe(held.dtype(), &held.shape(), dtype, rank, shape);
  });
}

gingham_status gingham_tensor_data(const gingham_tensor* tensor, const void** data, size_t* size) {
  return guarded(__func__, [&] {
    const std::span<const std::byte> bytes = required(tensor, "tensor")->tensor.bytes();
    *required(data, "data") = bytes.data();
    if (size) *size = bytes.size();
  });
}

void gingham_tensor_free(gingham_tensor* tensor) { delete tensor; }

gingham_status gingham_session_create(const gingham_model* model, const gingham_device* device,
                                      const gingham_options* options, gingham_session** session) {
  return create(__func__, session, "session", [&] {
    const Model& loaded = required(model, "model")->model;
    const gingham_options given = or_defaults(options);
    return gingham_session{
        Session(loaded, device ? std::vector{device->device} : open_devices(given.device), given.session)};
  });
}

gingham_status gingham_session_run(gingham_session* session, gingham_tensor* const* inputs,
                                   size_t input_count, gingham_tensor** outputs, size_t output_count) {
  return guarded(__func__, [&] {
    if (output_count > 0) std::fill_n(required(outputs, "outputs"), output_count, nullptr);
    const ModelInfo& info = required(session, "session")->session.model().info();
    if (input_count != info.inputs.size() || output_count != info.outputs.size()) {
      fail<InvalidArgument>("the model has {} inputs and {} outputs, but the counts are {} and {}",
                            info.inputs.size(), info.outputs.size(), input_count, output_count);
    }
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < input_count; ++i) {
      if (required(inputs, "inputs")[i] == nullptr) fail<InvalidArgument>("input {} is NULL", i);
      tensors.push_back(inputs[i]->tensor);
    }
    // The caller gets all outputs or none.
    std::vector<std::unique_ptr<gingham_tensor>> results;
    for (Tensor& result : session->session.run(std::move(tensors)))
      results.push_back(std::make_unique<gingham_tensor>(owning(std::move(result))));
    for (size_t i = 0; i < output_count; ++i) outputs[i] = results[i].release();
  });
}

gingham_status gingham_session_reset_states(gingham_session* session) {
  return guarded(__func__, [&] { required(session, "session")->session.reset_states(); });
}

void gingham_session_free(gingham_session* session) { delete session; }
