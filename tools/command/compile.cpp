#include <fmt/core.h>

#include "console.h"
#include "inputs.h"

namespace gingham::command {
namespace {

void emit(const std::vector<Listing>& listings, const std::filesystem::path& folder) {
  if (std::error_code error; !create_directories(folder, error) && error) {
    throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), error.message()));
  }
  for (const Listing& listing : listings) write_text(folder / listing.file_name, listing.text);
  fmt::print("wrote {} files to {}\n", listings.size(), folder.string());
}

}  // namespace

void compile(const Arguments& arguments) {
  const Model model = load_model(arguments);
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
  if (!arguments.emit.empty() && !arguments.session.target.empty()) {
    const std::string& device = arguments.device.device;
    const std::string api = device.empty() ? "opencl" : lower_case(device.substr(0, device.find(':')));
    return emit(list_stages(model, inputs, arguments.session.target, api), arguments.emit);
  }
  const Session session = open_session(model, arguments);
  if (!arguments.emit.empty()) return emit(session.stages(inputs), arguments.emit);

  const Stopwatch watch;
  const PlanReport plan = [&] {
    const Progress progress("compiling");
    session.run(inputs);  // Some drivers make machine code only at the first launch.
    return session.prepare(inputs);
  }();
  fmt::print("{} kernels for {} are in the cache after {:.0f} ms\n", plan.kernels.size(),
             session.device().info().id, watch.milliseconds());
}

}  // namespace gingham::command
