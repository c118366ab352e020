#pragma once

#include <gingham/check.h>
#include <gingham/device_tensor.h>
#include <gingham/model.h>
#include <gingham/tuning.h>

#include <functional>
#include <future>
#include <map>
#include <variant>

namespace gingham {

/// Where and how a session runs its model.
struct SessionOptions {
  /// As in DeviceOptions. A comma list splits a batch of independent rows between the devices, by their
  /// speed.
  std::string device;
  bool experimental = false;
  /// Makes kernels as for another family, one of target_names(). The device's limits and features still bind.
  std::string target;
  /// For random operators.
  uint64_t seed = 0;
  /// How weights and activations are stored: one of precision_names(). Sums are always formed in float32.
  std::string precision = "fp32";
  /// The most bytes to hold on each device; 0 for what the device has free.
  int64_t memory_budget = 0;
  /// The weights that set_parameter() may change, by their names in Model::weights(). A name that ends in `*`
  /// stands for all float weights whose names start so. A GraphBuilder's parameters need not be listed.
  std::vector<std::string> parameters;
  /// Outputs that stay on the device, each with the input that it becomes in the next run; see
  /// Model::usual_carry(). Callers neither pass nor get them. One starts as zeros, and empty along its free
  /// length.
  std::map<std::string, std::string> carry;
};

/// A model on a device. It compiles when inputs come that no earlier plan fits. Any number of threads may
/// call it; runs on one device take turns. Its device memory is returned when its last copy goes.
class GINGHAM_API Session {
 public:
  /// Opens the devices that the options name.
  explicit Session(Model model, const SessionOptions& options = {});
  /// On devices that are open already, which other sessions may share. It is a template so that braces which
  /// fit both, as two strings do, mean options.
  template <typename = void>
  Session(Model model, std::vector<Device> devices, const SessionOptions& options = {})
      : Session(std::move(model), options, std::move(devices)) {}

  /// Takes the inputs in the model's order, as Model::fit_input() does, and returns the outputs in its order.
  std::vector<Tensor> run(std::vector<Tensor> inputs) const;

  /// The same, with each output copied into the caller's buffer, which must have just its size. Inputs come
  /// from the caller's memory through Tensor::view().
  void run_into(std::vector<Tensor> inputs, const std::vector<std::span<std::byte>>& outputs) const;

  /// Like run(), on the first device, with tensors that stay there. The outputs named in `keep` go into those
  /// tensors, which take their types and shapes and may be inputs as well. The other outputs are returned. A
  /// run that fails leaves the tensors as they were.
  std::vector<Tensor> run_on_device(const std::vector<std::variant<Tensor, DeviceTensor>>& inputs,
                                    const std::map<std::string, DeviceTensor>& keep = {}) const;

  /// Runs on another thread, and keeps the session alive meanwhile.
  std::future<std::vector<Tensor>> run_async(std::vector<Tensor> inputs) const;

  /// Runs any number of rows, `batch_size` at a time or as many as the model's batch is fixed to, and joins
  /// the outputs. A model that does not treat its rows independently is run whole. `progress` gets the rows
  /// done and the rows in all after each batch; it may throw to stop.
  std::vector<Tensor> predict(std::vector<Tensor> inputs, int64_t batch_size = 32,
                              const std::function<void(int64_t, int64_t)>& progress = {}) const;

  /// Compiles for these inputs on the first device, without running.
  PlanReport prepare(std::vector<Tensor> inputs) const;

  /// The seconds that each kernel of that report takes on the device, in one run that changes no state.
  std::vector<double> profile(std::vector<Tensor> inputs) const;

  /// Checks samples of each of those kernels' results against a float64 reference, in one run that changes no
  /// state. The first check that has not passed() names the layers at fault. The next run compiles again.
  std::vector<KernelCheck> verify(std::vector<Tensor> inputs, const VerifyOptions& options = {}) const;

  /// Times other schedules on the first device, for inputs of these shapes. This session uses the winners
  /// from now on, and so does any later one of this model on this kind of device. It changes no state.
  TuneReport tune(std::vector<Tensor> inputs, const TuneOptions& options = {}) const;

  /// Like Model::save(), with the present values of the parameters and what has been tuned for the first
  /// device.
  void save(const std::filesystem::path& path) const;

  /// Each level of compilation as text, and the source of each kernel.
  std::vector<Listing> stages(std::vector<Tensor> inputs) const;

  /// The tensors that hold the parameters, by name. Whatever changes one, be it write() or a run that keeps
  /// an output there, changes the model from the next run on.
  std::map<std::string, DeviceTensor> parameters() const;
  /// Gives a parameter new values of the same shape. Floats are rounded to its type. The next run uses them,
  /// and compiles nothing.
  void set_parameter(const std::string& name, const Tensor& values) const;
  /// Makes `tensor` the one that holds the parameter, so that sessions on one Device can share it.
  void set_parameter(const std::string& name, const DeviceTensor& tensor) const;

  /// Returns stateful layers, carried outputs and random operators to where they started.
  void reset_states() const;

  /// The model as callers see it, without the carried inputs and outputs.
  const Model& model() const;
  /// All of its devices.
  const std::vector<Device>& devices() const;
  /// The first device.
  const Device& device() const { return devices().front(); }

 private:
  Session(Model model, const SessionOptions& options, std::vector<Device> devices);

  struct State;
  std::shared_ptr<State> state_;
};

GINGHAM_API std::vector<std::string> target_names();
/// "fp32", "fp16", "bf16", and "auto", which is fp16 on a GPU that gains from it and otherwise fp32.
GINGHAM_API std::vector<std::string> precision_names();
/// Bytes from "512M", "1.5 GiB" or "4096". Units are powers of 1024.
GINGHAM_API int64_t parse_size(std::string_view text);

/// The kernels with their fused layers and the data between them, laid out by Graphviz's `dot`.
GINGHAM_API std::string draw_svg(const PlanReport& plan);

/// Like Session::stages(), with no device: for a typical one of the family `target`, through "opencl" or
/// "vulkan".
GINGHAM_API std::vector<Listing> list_stages(const Model& model, std::vector<Tensor> inputs,
                                             std::string_view target, std::string_view api = "opencl",
                                             std::string_view precision = "fp32");

}  // namespace gingham
