#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "classes.h"
#include "console.h"
#include "destination.h"
#include "inputs.h"

namespace gingham::command {
namespace {

constexpr int64_t kValuesShown = 10, kClassesShown = 5;

void print_values(const std::string& title, const Tensor& tensor) {
  std::vector<std::string> first;
  double low = INFINITY, high = -INFINITY, sum = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.real(i);
    if (i < kValuesShown)
      first.push_back(is_float(tensor.dtype()) ? fmt::format("{:.6g}", value)
                                               : std::to_string(tensor.integer(i)));
    low = std::fmin(low, value);
    high = std::fmax(high, value);
    sum += value;
  }
  fmt::print("{}: {}\n  {}", printable(title), describe(tensor.dtype(), tensor.shape()),
             fmt::join(first, " "));
  if (tensor.size() > kValuesShown) {
    fmt::print(" ...\n  min {:.6g}, max {:.6g}, mean {:.6g}", low, high,
               sum / static_cast<double>(tensor.size()));
  }
  fmt::print("\n");
}

/// The best classes of a single row, or the best one of each row.
void print_classes(const Classes& classes, const Tensor& scores) {
  const int64_t rows = scores.size() / scores.shape().back();
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& [index, score] : Classes::best(scores, row, rows == 1 ? kClassesShown : 1)) {
      fmt::print("{}{:8.4f}  {}\n", rows == 1 ? "" : fmt::format("{}: ", row), score,
                 printable(classes.label(index)));
    }
  }
}

void check_output(const Model& model, const Arguments& arguments) {
  const std::string kind = extension(arguments.output);
  if (kind != ".npz" && kind != ".npy" && kind != ".png") {
    throw UsageError(fmt::format("-o {}: the name must end in .npz, .npy or .png", arguments.output));
  }
  if (const size_t count = model.info().outputs.size(); count != 1 && kind != ".npz") {
    throw Error(fmt::format("{}: the model has {} outputs, and a {} file holds one; use .npz", model.source(),
                            count, kind));
  }
  check_destination(arguments.output, arguments);
}

void write_outputs(const std::string& path, const std::vector<NamedTensor>& outputs) {
  if (extension(path) == ".npz") return write_tensors(path, outputs);
  if (extension(path) == ".npy") return write_tensor(path, outputs[0].tensor);
  const Preprocess range = write_picture(path, outputs[0].tensor);
  notice(fmt::format("{}: black to white is {}", path,
                     range == Preprocess::Unit ? "0 to 1"
                     : range == Preprocess::Tf ? "-1 to 1"
                                               : "0 to 255"));
}

}  // namespace

void run(const Arguments& arguments) {
  const Model model = load_model(arguments);
  for (const std::string& input : arguments.inputs) {
    const std::filesystem::path path = split_input(model, input).second;
    if (std::error_code ignored; is_directory(path, ignored)) return run_folder(model, path, arguments);
  }
  if (!arguments.output.empty()) check_output(model, arguments);
  const Classes classes(arguments);
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::Refuse);
  const Session session = open_session(model, arguments);

  const Stopwatch watch;
  const std::vector<Tensor> outputs = [&] {
    const Progress progress("compiling and running");
    return session.run(inputs);
  }();
  std::vector<std::string> devices;
  for (const Device& device : session.devices())
    devices.push_back(fmt::format("{} ({})", device.info().id, device.info().name));
  notice(
      fmt::format("compiled and ran in {:.1f} ms on {}", watch.milliseconds(), fmt::join(devices, " and ")));

  std::vector<NamedTensor> named;
  for (const Tensor& output : outputs) named.push_back({model.info().outputs[named.size()].name, output});
  if (!arguments.output.empty()) write_outputs(arguments.output, named);
  const std::optional<size_t> scores = classes.find(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool labelled = i == scores && classes.labelled();
    if (arguments.output.empty() && !labelled) print_values(named[i].name, outputs[i]);
    const bool long_row = i == scores && outputs[i].shape()[0] == 1 && outputs[i].size() > kValuesShown;
    if (labelled || (arguments.output.empty() && long_row)) print_classes(classes, outputs[i]);
  }
}

}  // namespace gingham::command
