// Fits a family's ComputeUnit (ir/target.cpp) to a device. It times each schedule that the cost model offers
// for some layers, and then searches for the numbers under which the model's choices lose the least time.
// Usage: fit_bench DEVICE FAMILY [CASE...], with cases as in gpu_cases.h. It prints a line "case,
// milliseconds, schedules" for each timing.
//
// The loss that it starts with also judges a change to the constants in codegen/gpu.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "codegen/schedule/ranking.h"
#include "devices/open.h"
#include "gpu_cases.h"
#include "ir/library_gemm.h"
#include "runtime/executor.h"
#include "support/fail.h"
#include "timing.h"

namespace gingham {
namespace {

using codegen::ScheduleChoices;

/// The distinct convolutions of ResNet-50 and products of BERT-base, at batch 1 and 16.
std::set<std::string> usual_cases() {
  std::set<std::string> names;
  for (const int batch : {1, 16}) {
    const auto add = [&](int side, int channels, int filters, int window, int stride) {
      names.insert(fmt::format("layer:{}:{}:{}:{}:{}:{}", batch, side, channels, filters, window, stride));
    };
    add(224, 3, 64, 7, 2);
    for (int width = 64, side = 56; width <= 512; width *= 2, side /= 2) {
      const int stride = width == 64 ? 1 : 2, channels = width == 64 ? 64 : 2 * width;
      add(side * stride, channels, width, 1, 1);
      add(side * stride, width, width, 3, stride);
      add(side * stride, channels, 4 * width, 1, stride);
      add(side, 4 * width, width, 1, 1);
      add(side, width, width, 3, 1);
      add(side, width, 4 * width, 1, 1);
    }
    for (const auto& [depth, units] : {std::pair{768, 768}, {768, 3072}, {3072, 768}})
      names.insert(fmt::format("dense:{}:{}:{}", 128 * batch, depth, units));
  }
  return names;
}

/// One case, and the times of all schedules that it has run with.
class Timings {
 public:
  Timings(std::shared_ptr<devices::Device> device, const std::string& name)
      : device_(std::move(device)), name_(name), case_(make_case(name)) {}

  /// Milliseconds with the schedules that the cost model chooses, or that `choices` wants.
  double time(const ir::Target& target, const std::shared_ptr<ScheduleChoices>& choices = nullptr) {
    runtime::Executor executor(device_, case_.lowering(),
                               {.target = target, .choices = choices, .floats = case_.floats});
    std::string schedules;
    for (const KernelReport& kernel : executor.prepare(case_.inputs).kernels)
      schedules += (schedules.empty() ? "" : " | ") + kernel.schedule;
    if (const auto known = times_.find(schedules); known != times_.end()) return known->second;
    executor.run(case_.inputs);
    std::vector<double> runs(15);
    for (double& run : runs) {
      const std::vector<double> kernels = executor.profile(case_.inputs);
      run = 1e3 * std::accumulate(kernels.begin(), kernels.end(), 0.0);
    }
    fmt::print("{}\t{:.4f}\t{}\n", name_, median(runs), schedules);
    std::fflush(stdout);
    return times_[schedules] = median(runs);
  }

  void time_candidates(const ir::Target& target) {
    const auto offered = std::make_shared<ScheduleChoices>();
    offered->launches.emplace();
    time(target, offered);
    for (const std::vector<ScheduleChoices::Offer>& launch : *offered->launches) {
      for (const ScheduleChoices::Offer& offer : launch) {
        for (const std::string& candidate : offer.candidates) {
          if (candidate == ir::kLibraryGemm) continue;
          const auto one = std::make_shared<ScheduleChoices>();
          one->wanted[offer.key] = candidate;
          time(target, one);
        }
      }
    }
  }

  double best() const { return std::ranges::min_element(times_, {}, &Times::value_type::second)->second; }
  size_t count() const { return times_.size(); }

 private:
  using Times = std::map<std::string, double>;

  std::shared_ptr<devices::Device> device_;
  std::string name_;
  Case case_;
  Times times_;
};

template <typename Measure>
double geometric_mean(std::vector<Timings>& cases, Measure measure) {
  double sum = 0;
  for (Timings& each : cases) sum += std::log(measure(each));
  return std::exp(sum / static_cast<double>(cases.size()));
}

double chosen_time(std::vector<Timings>& cases, const ir::Target& target) {
  return geometric_mean(cases, [&](Timings& each) { return each.time(target); });
}

/// Scales one rate at a time for as long as that gains. The other numbers of a unit are the vendor's.
ir::Target fit(std::vector<Timings>& cases, ir::Target target) {
  constexpr double kStep = 1.4, kClearGain = 0.995;
  using Unit = ir::ComputeUnit;
  double least = chosen_time(cases, target);
  for (bool gained = true; std::exchange(gained, false);) {
    for (double Unit::* rate : {&Unit::local_bandwidth, &Unit::cache_bandwidth, &Unit::broadcast}) {
      for (const double factor : {kStep, 1 / kStep}) {
        ir::Target trial = target;
        trial.family.unit.*rate *= factor;
        const double time = chosen_time(cases, trial);
        if (time > kClearGain * least) continue;
        least = time;
        target = trial;
        gained = true;
      }
    }
  }
  return target;
}

void report(std::string_view title, std::vector<Timings>& cases, const ir::Target& target) {
  const ir::ComputeUnit& unit = target.family.unit;
  const double loss = chosen_time(cases, target) / geometric_mean(cases, std::mem_fn(&Timings::best)) - 1;
  fmt::print(
      "{}: local bandwidth {:.0f}, cache bandwidth {:.0f}, broadcast {:.1f}. The choice takes {:.1f}% longer "
      "than the best schedule timed.\n",
      title, unit.local_bandwidth, unit.cache_bandwidth, unit.broadcast, 100 * loss);
}

void run(std::string_view id, std::string_view family, const std::set<std::string>& names) {
  const devices::Candidate found = devices::find_device(id);
  const ir::Target start =
      found.target.family.name == family ? found.target : devices::retarget(found.target, family);
  if (start.family.cpu) fail("{} is not a family of GPUs", family);
  const std::shared_ptr<devices::Device> device = found.adapter->open(found);
  std::vector<Timings> cases;
  for (const std::string& name : names) cases.emplace_back(device, name).time_candidates(start);
  const ir::Target fitted = fit(cases, start);
  size_t count = 0;
  for (const Timings& each : cases) count += each.count();
  fmt::print("\n{} timings of {} cases on {}\n", count, cases.size(), found.name);
  report("As it is", cases, start);
  report("Fitted", cases, fitted);
}

}  // namespace
}  // namespace gingham

int main(int argc, char** argv) {
  if (argc < 3) {
    fmt::print(stderr, "usage: fit_bench DEVICE FAMILY [CASE...], such as fit_bench opencl:0 amd-rdna2\n");
    return 2;
  }
  try {
    gingham::run(argv[1], argv[2],
                 argc > 3 ? std::set<std::string>(argv + 3, argv + argc) : gingham::usual_cases());
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
