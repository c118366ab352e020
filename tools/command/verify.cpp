#include <algorithm>

#include "console.h"
#include "inputs.h"
#include "reports.h"

namespace gingham::command {
namespace {

std::string kernels_of(const KernelCheck& check) {
  return check.first_kernel == check.last_kernel
             ? std::to_string(check.first_kernel)
             : fmt::format("{}-{}", check.first_kernel, check.last_kernel);
}

void print_json(const std::vector<KernelCheck>& checks) {
  Json list = Json::array();
  for (const KernelCheck& check : checks) {
    list.push_back({{"first_kernel", check.first_kernel},
                    {"last_kernel", check.last_kernel},
                    {"layers", check.layers},
                    {"samples", check.samples},
                    {"error", check.error},
                    {"tolerance", check.tolerance},
                    {"passed", check.passed()}});
  }
  fmt::print("{}", to_text(Json{{"checks", std::move(list)}}));
}

void print_checks(const std::vector<KernelCheck>& checks) {
  std::vector<std::vector<std::string>> rows{{"Kernel", "Samples", "Error", "Verdict", "Layers"}};
  for (const KernelCheck& check : checks) {
    rows.push_back({kernels_of(check), std::to_string(check.samples), fmt::format("{:.1e}", check.error),
                    check.samples == 0 ? "not run"
                    : check.passed()   ? "ok"
                                       : "DIVERGES",
                    layer_list({.layers = check.layers})});
  }
  print_table(rows);
}

}  // namespace

void verify(const Arguments& arguments) {
  const Model model = load_model(arguments);
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
  const Session session = open_session(model, arguments);
  VerifyOptions options = arguments.verification;
  options.seed = arguments.session.seed;
  const std::vector<KernelCheck> checks = [&] {
    const Progress progress("verifying");
    return session.verify(inputs, options);
  }();
  arguments.json ? print_json(checks) : print_checks(checks);

  const std::string& device = session.device().info().id;
  if (const auto first = std::ranges::find_if_not(checks, &KernelCheck::passed); first != checks.end()) {
    std::fflush(stdout);
    const std::vector<std::string>& layers = first->layers;
    fail(
        "{}: the first to diverge on {} is kernel {}, {}: it gave {:.7g} for {:.7g}, and its error of {:.1e} "
        "is above {:.1e}",
        model.source(), device, kernels_of(*first),
        layers.empty()
            ? "a copy"
            : fmt::format("of layer{} '{}'", layers.size() > 1 ? "s" : "", fmt::join(layers, "', '")),
        first->got, first->want, first->error, first->tolerance);
  }
  if (!arguments.json)
    fmt::print("Every kernel that ran on {} agrees with the reference evaluator.\n", device);
}

}  // namespace gingham::command
