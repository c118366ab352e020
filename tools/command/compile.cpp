#include <gingham/process.h>

#include <utility>

#include "console.h"
#include "destination.h"
#include "inputs.h"

namespace gingham::command {
namespace {

void emit(const std::vector<Listing>& listings, const std::filesystem::path& folder) {
  make_folder(folder);
  for (const Listing& listing : listings) write_text(folder / listing.file_name, listing.text);
  fmt::print("wrote {} files to {}\n", listings.size(), folder.string());
}

std::atomic<bool> interrupted = false;

/// False if Ctrl-C ended it.
bool tune(const Session& session, const std::vector<Tensor>& inputs, double seconds) {
  // A driver cannot be stopped in a build, so the first Ctrl-C waits for it. The second ends the process.
  on_next_interrupt([](int) { interrupted = true; });

  const auto gain = [](const TuneReport& report) {
    return fmt::format(
        "tried {} of {} schedules; {} kernels are faster; all kernels take {:.3g} ms instead of {:.3g} ms",
        report.tried, report.candidates, report.improved, 1e3 * report.seconds_after,
        1e3 * report.seconds_before);
  };
  const auto progress = [&, told = 0](const TuneReport& report) mutable {
    if (std::exchange(told, report.tried) != report.tried) notice(gain(report));
    return !interrupted;
  };
  notice(fmt::format("tuning for about {} s; Ctrl-C stops and keeps what has been found", seconds));
  const TuneReport report = [&] {
    const Progress shown("tuning");
    return session.tune(inputs, {seconds, progress});
  }();
  on_next_interrupt(nullptr);
  fmt::print("{}{}\n", interrupted ? "interrupted: " : "",
             report.candidates == 0       ? "the model has no kernel with a choice of schedules"
             : report.seconds_before == 0 ? "no schedule was timed"
                                          : gain(report));
  return !interrupted;
}

void fill_caches(const Session& session, const std::vector<Tensor>& inputs) {
  const Stopwatch watch;
  const PlanReport plan = warm_up(session, inputs);
  fmt::print("{} kernels for {} are in the cache after {:.0f} ms\n", plan.kernels.size(),
             session.device().info().id, watch.milliseconds());
}

/// A Model or a Session.
void save(const auto& saved, const std::filesystem::path& path) {
  if (path.empty()) return;
  saved.save(path);
  fmt::print("wrote {}\n", path.string());
}

}  // namespace

void compile(const Arguments& arguments) {
  if (!arguments.output.empty() && extension(arguments.output) != ".gingham")
    fail<UsageError>("-o: the name '{}' must end in .gingham", arguments.output);
  if (!arguments.output.empty()) check_place(arguments.output);  // A model may be saved over itself.
  const Model model = load_model(arguments);
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
  if (!arguments.emit.empty() && !arguments.session.target.empty()) {
    const std::string& device = arguments.device.device;
    const std::string api = device.empty() ? "opencl" : lower_case(device.substr(0, device.find(':')));
    emit(list_stages(model, inputs, arguments.session.target, api, arguments.session.precision),
         arguments.emit);
    return save(model, arguments.output);
  }
  const Session session = open_session(model, arguments);
  if (!arguments.emit.empty()) {
    emit(session.stages(inputs), arguments.emit);
  } else if (arguments.tune_seconds == 0 || tune(session, inputs, arguments.tune_seconds)) {
    fill_caches(session, inputs);
  }
  save(session, arguments.output);
}

}  // namespace gingham::command
