#include "console.h"
#include "destination.h"
#include "inputs.h"
#include "reports.h"

namespace gingham::command {
namespace {

int64_t count_parameters(const ModelInfo& info) {
  int64_t count = 0;
  for (const LayerInfo& layer : info.layers) count += layer.parameters;
  return count;
}

Json to_json(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    list.push_back({{"name", tensor.name},
                    {"dtype", name(tensor.dtype)},
                    {"shape", tensor.shape ? Json(*tensor.shape) : Json()}});
  }
  return list;
}

void print_json(const ModelInfo& info, const std::optional<PlanReport>& plan) {
  Json all{{"name", info.name},
           {"format", info.format},
           {"inputs", to_json(info.inputs)},
           {"outputs", to_json(info.outputs)},
           {"parameters", count_parameters(info)},
           {"layers", Json::array()}};
  for (const LayerInfo& layer : info.layers) {
    all["layers"].push_back({{"name", layer.name}, {"kind", layer.kind}, {"parameters", layer.parameters}});
  }
  if (plan) {
    all["kernels"] = Json::array();
    for (const KernelReport& kernel : plan->kernels) all["kernels"].push_back(command::to_json(kernel));
    all["weight_bytes"] = plan->weight_bytes;
    all["activation_bytes"] = plan->activation_bytes;
    all["streamed_bytes"] = plan->streamed_bytes;
    all["tiles"] = plan->tiles;
    all["peak_device_bytes"] = plan->weight_bytes + plan->activation_bytes;
  }
  fmt::print("{}", to_text(all));
}

void print_summary(const ModelInfo& info) {
  fmt::print("{} ({})\n", printable(info.name), printable(info.format));
  for (const auto& [role, tensors] : {std::pair{"input ", &info.inputs}, {"output", &info.outputs}}) {
    for (const TensorInfo& tensor : *tensors)
      fmt::print("  {} {}: {}\n", role, printable(tensor.name), describe(tensor.dtype, tensor.shape));
  }
  std::vector<std::vector<std::string>> rows{{"Layer", "Type", "Parameters"}};
  for (const LayerInfo& layer : info.layers)
    rows.push_back({layer.name, layer.kind, std::to_string(layer.parameters)});
  fmt::print("\n");
  print_table(rows);
  fmt::print("{} layers, {} parameters\n", info.layers.size(), count_parameters(info));
  std::fflush(stdout);
}

void print_plan(const PlanReport& plan) {
  std::vector<std::vector<std::string>> rows{{"Kernel", "Kind", "Operations", "Moves", "Layers", "Schedule"}};
  for (const KernelReport& kernel : plan.kernels) {
    rows.push_back({std::to_string(rows.size() - 1), kernel.kind, std::to_string(kernel.operations),
                    size_text(kernel.bytes_moved), layer_list(kernel), kernel.schedule});
  }
  fmt::print("\n");
  print_table(rows);
  fmt::print("{} kernels; predicted peak memory {} ({} of weights, {} of activations)\n", plan.kernels.size(),
             size_text(plan.weight_bytes + plan.activation_bytes), size_text(plan.weight_bytes),
             size_text(plan.activation_bytes));
  if (plan.tiles > 1)
    fmt::print("to fit the memory budget, kernels run on up to {} tiles in turn\n", plan.tiles);
  if (plan.streamed_bytes > 0)
    fmt::print("to fit the memory budget, each run streams {} of weights\n", size_text(plan.streamed_bytes));
}

}  // namespace

void inspect(const Arguments& arguments) {
  const Model model = load_model(arguments);
  if (!arguments.graph.empty()) check_destination(arguments.graph, arguments);
  if (!arguments.json) print_summary(model.info());
  std::optional<PlanReport> plan;
  try {
    const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
    const Session session = open_session(model, arguments);
    const Progress progress("compiling");
    plan = session.prepare(inputs);
  } catch (const Error& error) {
    // The summary needs neither a device nor inputs that suit the model, so it stands unless more was asked
    // for.
    const bool asked = !arguments.graph.empty() || !arguments.inputs.empty() || !arguments.shapes.empty() ||
                       !arguments.device.device.empty();
    if (asked) throw;
    complain(fmt::format("warning: no kernels are shown for made-up inputs (-i gives real ones): {}",
                         error.what()));
  }
  if (!arguments.graph.empty()) write_text(arguments.graph, draw_svg(*plan));
  if (arguments.json) {
    print_json(model.info(), plan);
  } else if (plan) {
    print_plan(*plan);
  }
}

}  // namespace gingham::command
