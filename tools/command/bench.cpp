#include <algorithm>

#include "console.h"
#include "inputs.h"
#include "kernels.h"

namespace gingham::command {
namespace {

/// Milliseconds of each run, sorted. With no count given, runs for about a second.
std::vector<double> time_runs(const Session& session, const std::vector<Tensor>& inputs, size_t runs) {
  constexpr size_t kLeastRuns = 5, kMostRuns = 10'000;
  Progress progress("timing", runs);
  const Stopwatch all;
  std::vector<double> times;
  while (runs > 0 ? times.size() < runs
                  : times.size() < kLeastRuns || (times.size() < kMostRuns && all.milliseconds() < 1000)) {
    const Stopwatch one;
    session.run(inputs);
    times.push_back(one.milliseconds());
    progress.advance();
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

void bench(const Arguments& arguments) {
  const Stopwatch loading;
  const Model model = load_model(arguments);
  const double load_ms = loading.milliseconds();
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
  const Session session = open_session(model, arguments);

  const Stopwatch starting;
  const PlanReport plan = [&] {
    const Progress progress("compiling");
    session.run(inputs);
    return session.prepare(inputs);
  }();
  const double first_ms = starting.milliseconds();
  const std::vector<double> times = time_runs(session, inputs, arguments.runs);
  const double median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  // Some drivers make machine code at the first launch, so compiling is whatever the first run took beyond
  // the others.
  const double compile_ms = std::max(first_ms - median_ms, 0.0);
  int64_t peak = 0, operations = 0;
  for (const Device& device : session.devices()) peak += device.memory().peak;
  for (const KernelReport& kernel : plan.kernels) operations += kernel.operations;
  const double gflops = static_cast<double>(operations) / median_ms / 1e6;
  const DeviceInfo& device = session.device().info();

  if (arguments.json) {
    const Json report{
        {"device", device.id},      {"runs", times.size()},     {"median_ms", median_ms},
        {"min_ms", times.front()},  {"max_ms", times.back()},   {"gflops", gflops},
        {"load_ms", load_ms},       {"compile_ms", compile_ms}, {"kernels", plan.kernels.size()},
        {"peak_device_bytes", peak}};
    return fmt::print("{}", to_text(report));
  }
  print_table({
      {"Device", fmt::format("{} ({})", device.id, device.name)},
      {"Median", fmt::format("{:.4g} ms over {} runs (from {:.4g} to {:.4g}), {:.3g} GFLOP/s", median_ms,
                             times.size(), times.front(), times.back(), gflops)},
      {"Start", fmt::format("{:.0f} ms to load, {:.0f} ms to compile {} kernels", load_ms, compile_ms,
                            plan.kernels.size())},
      {"Memory", fmt::format("{} at the peak", size_text(peak))},
  });
}

}  // namespace gingham::command
