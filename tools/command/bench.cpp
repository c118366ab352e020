#include <algorithm>
#include <numeric>

#include "console.h"
#include "destination.h"
#include "inputs.h"
#include "reports.h"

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

/// Microseconds of each kernel: the least of a few runs.
std::vector<double> time_kernels(const Session& session, const std::vector<Tensor>& inputs) {
  std::vector<double> least = session.profile(inputs);
  const Stopwatch all;
  for (int run = 1; run < 5 && all.milliseconds() < 300; ++run) {
    std::ranges::transform(least, session.profile(inputs), least.begin(), std::ranges::min);
  }
  for (double& time : least) time *= 1e6;
  return least;
}

/// The least time that the device's peaks allow, as a share of the time taken.
struct Roofline {
  Roofline(const KernelReport& kernel, double microseconds, const DevicePeaks& peaks) {
    const double arithmetic = static_cast<double>(kernel.operations) / peaks.gflops,
                 memory = static_cast<double>(kernel.bytes_moved) / peaks.gb_per_second;
    share = microseconds > 0 ? std::max(arithmetic, memory) / 1e3 / microseconds : 0;
    bound = arithmetic >= memory ? "arithmetic" : "memory";
  }

  double share;
  const char* bound;
};

void print_slowest(const PlanReport& plan, const std::vector<double>& times, const DevicePeaks& peaks) {
  constexpr size_t kShown = 20;
  std::vector<size_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return times[i]; });
  order.resize(std::min(order.size(), kShown));
  const double all = std::accumulate(times.begin(), times.end(), 0.0);
  std::vector<std::vector<std::string>> rows{
      {"Kernel", "ms", "Share", "GFLOP/s", "GB/s", "Roofline", "Bound", "Kind", "Layers"}};
  for (const size_t i : order) {
    const KernelReport& kernel = plan.kernels[i];
    const auto rate = [&](int64_t amount) {
      return times[i] > 0 ? fmt::format("{:.1f}", static_cast<double>(amount) / times[i] / 1e3) : "-";
    };
    const Roofline roofline(kernel, times[i], peaks);
    rows.push_back({std::to_string(i), fmt::format("{:.4f}", times[i] / 1e3),
                    fmt::format("{:.1f}%", all > 0 ? 100 * times[i] / all : 0), rate(kernel.operations),
                    rate(kernel.bytes_moved), fmt::format("{:.0f}%", 100 * roofline.share), roofline.bound,
                    kernel.kind, layer_list(kernel)});
  }
  fmt::print("\n");
  print_table(rows);
  if (times.size() > kShown) fmt::print("and {} more, which --json lists\n", times.size() - kShown);
}

/// Chrome's trace format, with the kernels end to end.
Json to_trace(const PlanReport& plan, const std::vector<double>& times) {
  Json events = Json::array();
  double start = 0;
  for (size_t i = 0; i < times.size(); start += times[i++]) {
    const KernelReport& kernel = plan.kernels[i];
    events.push_back({{"name", fmt::format("{}: {}", i, layer_list(kernel))},
                      {"cat", kernel.kind},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", start},
                      {"dur", times[i]},
                      {"args", to_json(kernel)}});
  }
  return {{"traceEvents", std::move(events)}};
}

}  // namespace

void bench(const Arguments& arguments) {
  if (!arguments.trace.empty()) check_destination(arguments.trace, arguments);
  const Stopwatch loading;
  const Model model = load_model(arguments);
  const double load_ms = loading.milliseconds();
  const std::vector<Tensor> inputs = gather_inputs(model, arguments, Missing::MakeUp);
  const Session session = open_session(model, arguments);

  const Stopwatch starting;
  const PlanReport plan = warm_up(session, inputs);
  const double first_ms = starting.milliseconds();
  const std::vector<double> times = time_runs(session, inputs, arguments.runs);
  const double median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  // Compiling is whatever the first run took beyond the others.
  const double compile_ms = std::max(first_ms - median_ms, 0.0);
  int64_t peak = 0, operations = 0;
  for (const Device& device : session.devices()) peak += device.memory().peak;
  for (const KernelReport& kernel : plan.kernels) operations += kernel.operations;
  const double gflops = static_cast<double>(operations) / median_ms / 1e6;
  const DeviceInfo& device = session.device().info();

  const std::vector<double> kernel_times = time_kernels(session, inputs);
  const DevicePeaks peaks = session.device().measure_peaks();
  if (!arguments.trace.empty()) write_text(arguments.trace, to_text(to_trace(plan, kernel_times)));

  if (arguments.json) {
    Json report{{"device", device.id},      {"runs", times.size()},     {"median_ms", median_ms},
                {"min_ms", times.front()},  {"max_ms", times.back()},   {"gflops", gflops},
                {"load_ms", load_ms},       {"compile_ms", compile_ms}, {"kernels", plan.kernels.size()},
                {"peak_device_bytes", peak}};
    report["peak_gflops"] = peaks.gflops;
    report["peak_gb_per_second"] = peaks.gb_per_second;
    report["kernel_times"] = Json::array();
    for (size_t i = 0; i < kernel_times.size(); ++i) {
      const Roofline roofline(plan.kernels[i], kernel_times[i], peaks);
      report["kernel_times"]
          .emplace_back(to_json(plan.kernels[i]))
          .update({{"ms", kernel_times[i] / 1e3}, {"roofline", roofline.share}, {"bound", roofline.bound}});
    }
    return fmt::print("{}", to_text(report));
  }
  print_table({
      {"Device", fmt::format("{} ({})", device.id, device.name)},
      {"Peaks", fmt::format("{:.0f} GFLOP/s, {:.0f} GB/s", peaks.gflops, peaks.gb_per_second)},
      {"Median", fmt::format("{:.4g} ms over {} runs (from {:.4g} to {:.4g}), {}", median_ms, times.size(),
                             times.front(), times.back(), speed_text(gflops))},
      {"Start", fmt::format("{:.0f} ms to load, {:.0f} ms to compile {} kernels", load_ms, compile_ms,
                            plan.kernels.size())},
      {"Memory", fmt::format("{} at the peak", size_text(peak))},
  });
  if (!kernel_times.empty()) print_slowest(plan, kernel_times, peaks);
}

}  // namespace gingham::command
