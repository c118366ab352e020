// Every call that may log or wait releases the GIL: the log callback takes it while the library holds its own
// lock.

#include "conversions.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

namespace gingham {
namespace {

std::vector<Output> to_arrays(std::vector<Tensor> tensors) {
  std::vector<Output> arrays;
  for (Tensor& tensor : tensors) arrays.push_back(to_array(std::move(tensor)));
  return arrays;
}

std::vector<nb::str> to_strs(const std::vector<std::string>& texts) {
  std::vector<nb::str> strings;
  for (const std::string& text : texts) strings.push_back(to_str(text));
  return strings;
}

nb::dict describe_metadata(const Model& model) {
  const ModelMetadata metadata = model.metadata();
  nb::dict fields, properties;
  for (const auto& [key, value] : metadata.properties) properties[to_str(key)] = to_str(value);
  fields["producer_name"] = to_str(metadata.producer);
  fields["graph_name"] = to_str(model.info().name);
  fields["domain"] = to_str(metadata.domain);
  fields["description"] = to_str(metadata.description);
  fields["graph_description"] = to_str(metadata.graph_description);
  fields["version"] = metadata.version;
  fields["custom_metadata_map"] = properties;
  return fields;
}

template <typename Action>
auto without_gil(Action action) {
  const nb::gil_scoped_release release;
  return action();
}

/// Its destructor waits for the device, which another thread's session may be using.
struct PythonSession : Session {
  using Session::Session;
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;
  ~PythonSession() {
    without_gil([&] { const Session last = std::move(*this); });
  }
};

/// Calls a method of `session` on the arrays, without the GIL.
template <typename Method, typename... More>
auto call(const Session& session, Method method, const std::vector<Input>& arrays, const More&... more) {
  std::vector<Tensor> tensors;
  for (const Input& array : arrays) tensors.push_back(to_tensor(array));
  const nb::gil_scoped_release release;
  return (session.*method)(std::move(tensors), more...);
}

template <typename E>
nb::object add_exception(nb::module_& module, const char* name, nb::handle base) {
  nb::object type =
      nb::steal(PyErr_NewException((std::string("gingham.") + name).c_str(), base.ptr(), nullptr));
  module.attr(name) = type;
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const E& error) {
      PyErr_SetObject(static_cast<PyObject*>(python_type), to_str(error.what()).ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
  return type;
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("id", &DeviceInfo::id)
      .def_ro("api", &DeviceInfo::api)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("vendor", &DeviceInfo::vendor)
      .def_ro("type", &DeviceInfo::type)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("target", &DeviceInfo::target)
      .def_ro("tier", &DeviceInfo::tier)
      .def_ro("reason", &DeviceInfo::reason)
      .def_ro("features", &DeviceInfo::features)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("free_bytes", &DeviceInfo::free_bytes)
      .def_ro("max_allocation_bytes", &DeviceInfo::max_allocation_bytes)
      .def_ro("gflops", &DeviceInfo::gflops)
      .def_ro("card", &DeviceInfo::card)
      .def_ro("selected", &DeviceInfo::selected)
      .def("__repr__", [](const DeviceInfo& info) {
        return nb::str("<{} {}, {}>").format(info.id, info.name, info.tier);
      });
  nb::class_<MemoryStats>(module, "MemoryStats")
      .def_ro("allocated", &MemoryStats::allocated)
      .def_ro("peak", &MemoryStats::peak)
      .def_ro("reserved", &MemoryStats::reserved)
      .def_ro("free", &MemoryStats::free)
      .def_ro("total", &MemoryStats::total)
      .def_ro("provider", &MemoryStats::provider)
      .def_ro("uploaded", &MemoryStats::uploaded)
      .def_ro("downloaded", &MemoryStats::downloaded)
      .def("__repr__", [](const MemoryStats& m) {
        return nb::str("MemoryStats(allocated={}, peak={}, reserved={}, free={}, total={}, provider={!r})")
            .format(m.allocated, m.peak, m.reserved, m.free, m.total, m.provider);
      });
  nb::class_<Device>(module, "Device", nb::is_weak_referenceable())
      .def_prop_ro("info", &Device::info)
      .def("memory", &Device::memory, NoGil())
      .def("reset_peak_memory", &Device::reset_peak_memory, NoGil())
      .def("release_cached_memory", &Device::release_cached_memory, NoGil());
  nb::class_<DeviceOptions>(module, "DeviceOptions")
      .def(nb::init<std::string, bool, std::string, bool, std::filesystem::path>());
  nb::class_<DeviceList>(module, "DeviceList")
      .def_ro("devices", &DeviceList::devices)
      .def_ro("advice", &DeviceList::advice);
  module.def("list_devices", &list_devices, NoGil());
  module.def("open_devices", &open_devices, NoGil());

  nb::class_<DeviceTensor>(module, "DeviceTensor")
      .def(nb::init<Device>(), NoGil())
      .def(
          "dtype", [](const DeviceTensor& tensor) { return name(tensor.dtype()); }, NoGil())
      .def("shape", &DeviceTensor::shape, NoGil())
      .def("read",
           [](const DeviceTensor& tensor) { return to_array(without_gil([&] { return tensor.read(); })); })
      .def(
          "write", [](const DeviceTensor& tensor, const Input& array) { tensor.write(to_tensor(array)); },
          NoGil());
}

void bind_reports(nb::module_& module) {
  nb::class_<KernelReport>(module, "KernelReport")
      .def_ro("kind", &KernelReport::kind)
      .def_prop_ro("layers", [](const KernelReport& report) { return to_strs(report.layers); })
      .def_ro("schedule", &KernelReport::schedule)
      .def_ro("reads", &KernelReport::reads)
      .def_ro("operations", &KernelReport::operations)
      .def_ro("bytes_moved", &KernelReport::bytes_moved)
      .def("__repr__", [](const KernelReport& report) {
        return nb::str("<{} of {}>").format(report.kind, to_strs(report.layers));
      });
  nb::class_<PlanReport>(module, "PlanReport")
      .def_ro("kernels", &PlanReport::kernels)
      .def_ro("outputs", &PlanReport::outputs)
      .def_ro("weight_bytes", &PlanReport::weight_bytes)
      .def_ro("activation_bytes", &PlanReport::activation_bytes)
      .def_ro("streamed_bytes", &PlanReport::streamed_bytes)
      .def_ro("tiles", &PlanReport::tiles)
      .def_ro("compilations", &PlanReport::compilations);
  nb::class_<KernelCheck>(module, "KernelCheck")
      .def_ro("first_kernel", &KernelCheck::first_kernel)
      .def_ro("last_kernel", &KernelCheck::last_kernel)
      .def_prop_ro("layers", [](const KernelCheck& check) { return to_strs(check.layers); })
      .def_ro("samples", &KernelCheck::samples)
      .def_ro("error", &KernelCheck::error)
      .def_ro("tolerance", &KernelCheck::tolerance)
      .def_ro("got", &KernelCheck::got)
      .def_ro("want", &KernelCheck::want)
      .def_prop_ro("passed", &KernelCheck::passed)
      .def("__repr__", [](const KernelCheck& check) {
        return nb::str("<{} {}: error {:.1e}>")
            .format(check.passed() ? "passed" : "FAILED", to_strs(check.layers), check.error);
      });
}

void bind_sessions(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& info) { return to_str(info.name); })
      .def_prop_ro("dtype", [](const TensorInfo& info) { return name(info.dtype); })
      .def_ro("shape", &TensorInfo::shape)
      .def_prop_ro("size_names", [](const TensorInfo& info) { return to_strs(info.size_names); })
      .def("__repr__", [](const TensorInfo& info) {
        return nb::str("<{} {} {}>").format(to_str(info.name), name(info.dtype), info.shape);
      });
  nb::class_<Model>(module, "Model")
      .def_prop_ro("inputs", [](const Model& model) { return model.info().inputs; })
      .def_prop_ro("outputs", [](const Model& model) { return model.info().outputs; })
      .def("metadata", &describe_metadata)
      .def("usual_carry", &Model::usual_carry)
      .def("with_carry", &Model::with_carry)
      .def("input_position", &Model::input_position)
      .def("save", &Model::save, NoGil());
  module.def("load_from_memory", [](const nb::bytes& bytes) {
    const std::shared_ptr<const nb::bytes> owner(new nb::bytes(bytes), [](const nb::bytes* held) {
      const nb::gil_scoped_acquire acquire;
      delete held;
    });
    const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
    const nb::gil_scoped_release release;
    return load_from_memory(content, owner);
  });
  module.def(
      "load",
      [](const std::filesystem::path& path, const std::optional<std::filesystem::path>& weights) {
        return load(path, {.weights = weights.value_or("")});
      },
      nb::arg("path"), nb::arg("weights").none(), NoGil());

  nb::class_<TuneReport>(module, "TuneReport")
      .def_ro("candidates", &TuneReport::candidates)
      .def_ro("tried", &TuneReport::tried)
      .def_ro("improved", &TuneReport::improved)
      .def_ro("seconds_before", &TuneReport::seconds_before)
      .def_ro("seconds_after", &TuneReport::seconds_after);
  nb::class_<PythonSession>(module, "Session")
      .def(
          "__init__",
          [](PythonSession* session, const Model& model, const std::vector<Device>& devices,
             const std::string& target, uint64_t seed, const std::string& precision, int64_t memory_budget,
             const std::vector<std::string>& parameters) {
            new (session) PythonSession(model, devices,
                                        {.target = target,
                                         .seed = seed,
                                         .precision = precision,
                                         .memory_budget = memory_budget,
                                         .parameters = parameters});
          },
          NoGil())
      .def("run",
           [](const PythonSession& session, const std::vector<Input>& arrays) {
             return to_arrays(call(session, &Session::run, arrays));
           })
      .def("run_on_device",
           [](const PythonSession& session, const std::vector<std::variant<DeviceTensor, Input>>& given,
              const std::map<std::string, DeviceTensor>& keep) {
             std::vector<std::variant<Tensor, DeviceTensor>> inputs;
             for (const auto& input : given) {
               if (const auto* array = std::get_if<Input>(&input)) {
                 inputs.emplace_back(to_tensor(*array));
               } else {
                 inputs.emplace_back(std::get<DeviceTensor>(input));
               }
             }
             return to_arrays(without_gil([&] { return session.run_on_device(inputs, keep); }));
           })
      .def("prepare",
           [](const PythonSession& session, const std::vector<Input>& arrays) {
             return call(session, &Session::prepare, arrays);
           })
      .def("profile",
           [](const PythonSession& session, const std::vector<Input>& arrays) {
             return call(session, &Session::profile, arrays);
           })
      .def("verify",
           [](const PythonSession& session, const std::vector<Input>& arrays, int samples, double tolerance,
              uint64_t seed) {
             return call(session, &Session::verify, arrays, VerifyOptions{samples, tolerance, seed});
           })
      .def("parameters", &Session::parameters, NoGil())
      .def("set_parameter",
           nb::overload_cast<const std::string&, const DeviceTensor&>(&Session::set_parameter, nb::const_),
           NoGil())
      .def(
          "set_parameter",
          [](const PythonSession& session, const std::string& name, const Input& array) {
            session.set_parameter(name, to_tensor(array));
          },
          NoGil())
      .def("predict",
           [](const PythonSession& session, const std::vector<Input>& arrays, int64_t batch_size,
              const nb::callable& progress) {
             const auto report = [&](int64_t done, int64_t rows) {
               const nb::gil_scoped_acquire acquire;
               progress(done, rows);
             };
             return to_arrays(call(session, &Session::predict, arrays, batch_size, report));
           })
      .def("tune",
           [](const PythonSession& session, const std::vector<Input>& arrays, double seconds,
              const nb::callable& progress) {
             const auto report = [&](const TuneReport& so_far) {
               const nb::gil_scoped_acquire acquire;
               progress(so_far.tried, so_far.candidates);
               return true;
             };
             return call(session, &Session::tune, arrays, TuneOptions{seconds, report});
           })
      .def("save", &Session::save, NoGil())
      .def("reset_states", &Session::reset_states, NoGil())
      .def_prop_ro("devices", [](const PythonSession& session) { return session.devices(); });
}

/// Sends messages from the Python level `least` up to the logger "gingham", or, with None, stops sending
/// them.
void route_log(std::optional<int> least) {
  constexpr int kDebug = 10, kInfo = 20, kWarning = 30;
  if (!least) return set_log_callback({});
  set_log_level(*least <= kDebug     ? LogLevel::Debug
                : *least <= kInfo    ? LogLevel::Info
                : *least <= kWarning ? LogLevel::Notice
                                     : LogLevel::Off);
  set_log_callback([](LogLevel level, std::string_view text) {
    const nb::gil_scoped_acquire acquire;
    const int number = level == LogLevel::Debug ? kDebug : level == LogLevel::Info ? kInfo : kWarning;
    nb::module_::import_("logging").attr("getLogger")("gingham").attr("log")(number, "%s", to_str(text));
  });
}

}  // namespace

void bind_graph_builder(nb::module_& module);

NB_MODULE(_core, module) {
  const nb::object error = add_exception<Error>(module, "Error", PyExc_RuntimeError);
  add_exception<DeviceError>(module, "DeviceError", error);
  add_exception<InternalError>(module, "InternalError", error);
  bind_devices(module);
  bind_reports(module);
  bind_sessions(module);
  bind_graph_builder(module);
  module.def("route_log", &route_log, nb::arg("least").none(), NoGil());
  module.def("parse_size", &parse_size);
  module.def("version", &version);
}

}  // namespace gingham
