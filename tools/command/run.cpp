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
  if (kind != ".npz" && kind != ".npy" && !has_picture_name(arguments.output)) {
    fail<UsageError>("-o {}: the name must end in .npz, .npy, .png or .jpg", arguments.output);
  }
  if (const size_t count = model.info().outputs.size(); count != 1 && kind != ".npz") {
    fail("{}: the model has {} outputs, and a {} file holds one; use .npz", model.source(), count, kind);
  }
  check_destination(arguments.output, arguments);
}

}  // namespace

void run(const Arguments& arguments) {
  const Model model = load_model(arguments);
  for (const std::string& input : arguments.inputs) {
    const std::filesystem::path path = split_input(model, input).second;
    if (std::error_code ignored; is_directory(path, ignored)) return run_folder(model, path, arguments);
  }
  if (!arguments.output.empty()) check_output(model, arguments);
  const bool draws = has_picture_name(arguments.output);
  if (arguments.output_scale && !draws) throw UsageError("--output-range applies only if -o writes pictures");
  if (!arguments.picture_format.empty()) throw UsageError("--format applies only if -o is a folder");
  const Classes classes(arguments);
  const GivenInputs inputs = read_inputs(model, arguments, Missing::Refuse);
  const Session session = open_session(model, arguments);

  const Stopwatch watch;
  const std::vector<Tensor> outputs = [&] {
    const Progress progress("compiling and running");
    return session.run(inputs.tensors);
  }();
  std::vector<std::string> devices;
  for (const Device& device : session.devices())
    devices.push_back(fmt::format("{} ({})", device.info().id, device.info().name));
  notice(
      fmt::format("compiled and ran in {:.1f} ms on {}", watch.milliseconds(), fmt::join(devices, " and ")));

  std::vector<NamedTensor> named;
  for (const Tensor& output : outputs) named.push_back({model.info().outputs[named.size()].name, output});
  if (draws) {
    write_picture(arguments.output, outputs[0], choose_output_scale(model, inputs.picture, arguments));
  } else if (extension(arguments.output) == ".npy") {
    write_tensor(arguments.output, outputs[0]);
  } else if (!arguments.output.empty()) {
    write_tensors(arguments.output, named);
  }
  const std::optional<size_t> scores = classes.find(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool labelled = i == scores && classes.labelled();
    if (arguments.output.empty() && !labelled) print_values(named[i].name, outputs[i]);
    const bool long_row = i == scores && outputs[i].shape()[0] == 1 && outputs[i].size() > kValuesShown;
    if (labelled || (arguments.output.empty() && long_row)) print_classes(classes, outputs[i]);
  }
}

}  // namespace gingham::command
