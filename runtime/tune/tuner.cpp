#include "runtime/tune/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "support/fail.h"
#include "support/log.h"

namespace gingham::runtime {
namespace {

using codegen::ScheduleChoices;
using Clock = std::chrono::steady_clock;
using Schedules = std::map<Hash, std::string>;

/// A candidate must take at most this share of the time, once when it is found and again at the end.
constexpr double kToWin = 0.97, kToStay = 0.99;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Integers must be equal, and so must the places of infinities and NaNs.
bool agree(const Tensor& got, const Tensor& want, double tolerance) {
  if (got.shape() != want.shape()) return false;
  if (std::ranges::equal(got.bytes(), want.bytes())) return true;
  if (!is_float(want.dtype())) return false;
  double error = 0, norm = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double a = got.real(i), b = want.real(i);
    if (std::isfinite(b)) norm += b * b;
    if (a != b && !(std::isnan(a) && std::isnan(b))) error += (a - b) * (a - b);
  }
  return error <= tolerance * tolerance * norm;
}

/// The model, compiled with some choice of schedules.
struct Variant {
  Variant(const Executor& model, const ScheduleChoices& base, const Schedules& changes,
          std::span<const Tensor> inputs) {
    const auto choices = std::make_shared<ScheduleChoices>(base);
    for (const auto& [key, schedule] : changes) choices->wanted[key] = schedule;
    choices->launches.emplace();
    executor = model.trial(choices);
    // The plan that runs is compiled after any that only find sizes.
    const std::vector<KernelReport> kernels = executor->prepare(inputs).kernels;
    offers = std::move(*choices->launches);
    choices->launches.reset();
    invariant(offers.size() >= kernels.size(), "each kernel of a plan was launched by the compiler");
    offers.erase(offers.begin(), offers.end() - std::ssize(kernels));
    outputs = executor->run(inputs);
    executor->reset_states();
  }

  /// The time of all kernels that have a stage with each key. Stages in one kernel share its time.
  std::map<Hash, double> by_key(const std::vector<double>& seconds) const {
    std::map<Hash, double> sums;
    for (size_t i = 0; i < offers.size(); ++i) {
      for (const ScheduleChoices::Offer& offer : offers[i])
        sums[offer.key] += seconds[i] / static_cast<double>(offers[i].size());
    }
    return sums;
  }

  std::unique_ptr<Executor> executor;
  /// For each kernel.
  std::vector<std::vector<ScheduleChoices::Offer>> offers;
  std::vector<Tensor> outputs;
};

/// For each kernel, from the seconds of each run. Disturbances only ever add time, so this is below the
/// middle.
std::vector<double> typical_times(const std::vector<std::vector<double>>& runs) {
  std::vector<double> times;
  for (size_t kernel = 0; kernel < runs[0].size(); ++kernel) {
    std::vector<double> samples;
    for (const std::vector<double>& run : runs) samples.push_back(run[kernel]);
    std::ranges::sort(samples);
    times.push_back(samples[samples.size() / 3]);
  }
  return times;
}

class Tuner {
 public:
  Tuner(const Executor& model, DType floats, std::span<const Tensor> inputs, const TuneOptions& options,
        TuningCache& tuned)
      : model_(model),
        // Another order of summing flips some roundings to 16 bits.
        tolerance_(floats == DType::Float32   ? 1e-4
                   : floats == DType::Float16 ? 4e-3
                                              : 3e-2),
        inputs_(inputs),
        options_(options),
        winners_(tuned),
        choices_(*tuned.choices()),
        base_(model, choices_, {}, inputs) {
    for (const std::vector<ScheduleChoices::Offer>& launch : base_.offers) {
      for (const ScheduleChoices::Offer& offer : launch) {
        Contest contest{offer.candidates[offer.chosen], offer.candidates};
        std::erase(contest.untried, contest.in_use);
        std::erase_if(contest.untried, std::not_fn(is_available));
        std::ranges::reverse(contest.untried);
        if (contests_.emplace(offer.key, contest).second)
          report_.candidates += static_cast<int>(contest.untried.size());
      }
    }
  }

  TuneReport run() {
    for (double last = 0; report_.tried < report_.candidates && goes_on();) {
      // Another trial needs time for itself, and for the confirmation.
      if (last > 0 && seconds_since(start_) + 2 * last > options_.seconds) break;
      const Clock::time_point begun = Clock::now();
      try_next();
      last = seconds_since(begun);
    }
    if (report_.improved > 0 && goes_on()) confirm();
    return report_;
  }

 private:
  /// Between the schedules for one key.
  struct Contest {
    std::string in_use;
    /// The next is last.
    std::vector<std::string> untried;
    /// If one is faster than that in use, and its share of the time.
    std::string best;
    double share = 1;
  };

  bool goes_on() {
    stopped_ = stopped_ || (options_.progress && !options_.progress(report_));
    return !stopped_;
  }

  /// The time of each changed key as a share of its time before. Nothing if tuning was stopped or the outputs
  /// are wrong.
  std::map<Hash, double> measure(const Schedules& changes) {
    constexpr size_t kFewestRuns = 5, kMostRuns = 60;
    constexpr double kEnoughSeconds = 1;
    const Variant trial(model_, choices_, changes, inputs_);
    if (!std::ranges::equal(trial.outputs, base_.outputs, [&](const Tensor& got, const Tensor& want) {
          return agree(got, want, tolerance_);
        })) {
      log_message(LogLevel::Warning, "{} candidates are left out, as the model's outputs changed with them",
                  changes.size());
      return {};
    }
    // The two take turns, so that they meet the same clock rates and neighbours.
    std::vector<std::vector<double>> before, after;
    for (const Clock::time_point begun = Clock::now();
         before.size() < kFewestRuns ||
         (before.size() < kMostRuns && seconds_since(begun) < kEnoughSeconds);) {
      if (!goes_on()) return {};
      before.push_back(base_.executor->profile(inputs_));
      after.push_back(trial.executor->profile(inputs_));
    }
    const std::vector<double> times = typical_times(before);
    report_.seconds_before = std::accumulate(times.begin(), times.end(), 0.0);
    seconds_ = base_.by_key(times);
    std::map<Hash, double> shares;
    for (const auto& [key, seconds] : trial.by_key(typical_times(after))) {
      if (changes.contains(key) && seconds_[key] > 0) shares[key] = seconds / seconds_[key];
    }
    return shares;
  }

  void try_next() {
    Schedules changes;
    for (auto& [key, contest] : contests_) {
      if (contest.untried.empty()) continue;
      changes[key] = contest.untried.back();
      contest.untried.pop_back();
    }
    try {
      for (const auto& [key, share] : measure(changes)) {
        Contest& contest = contests_.at(key);
        log_message(LogLevel::Debug, "{} takes {:.2f} of the {:.3f} ms of {}", changes.at(key), share,
                    1e3 * seconds_[key], contest.in_use);
        if (share > std::min(kToWin, contest.share)) continue;
        contest.best = changes.at(key);
        contest.share = share;
      }
    } catch (const DeviceError& error) {
      log_message(LogLevel::Warning, "{} candidates are left out: {}", changes.size(), error.what());
    }
    if (!stopped_) report_.tried += static_cast<int>(changes.size());
    publish();
  }

  /// The best of many timings is partly luck, so the winners are run together, checked and timed once more.
  void confirm() {
    Schedules changes;
    for (const auto& [key, contest] : contests_) {
      if (!contest.best.empty()) changes[key] = contest.best;
    }
    const std::map<Hash, double> shares = measure(changes);
    if (stopped_) return;
    for (auto& [key, contest] : contests_) {
      contest.share = shares.contains(key) && shares.at(key) <= kToStay ? shares.at(key) : 1;
      if (contest.share == 1) contest.best.clear();
    }
    publish();
  }

  void publish() {
    Schedules found;
    report_.improved = 0;
    report_.seconds_after = report_.seconds_before;
    for (const auto& [key, contest] : contests_) {
      found[key] = contest.best.empty() ? contest.in_use : contest.best;
      report_.improved += contest.best.empty() ? 0 : 1;
      report_.seconds_after -= (1 - contest.share) * seconds_[key];
    }
    winners_.add(found);
  }

  const Clock::time_point start_ = Clock::now();
  const Executor& model_;
  double tolerance_;
  std::span<const Tensor> inputs_;
  const TuneOptions& options_;
  TuningCache& winners_;
  /// As they were at the start.
  const ScheduleChoices choices_;
  const Variant base_;
  std::map<Hash, Contest> contests_;
  /// Of the schedules in use, by key.
  std::map<Hash, double> seconds_;
  TuneReport report_;
  bool stopped_ = false;
};

}  // namespace

TuneReport tune(const Executor& model, DType floats, std::span<const Tensor> inputs,
                const TuneOptions& options, TuningCache& tuned) {
  return Tuner(model, floats, inputs, options, tuned).run();
}

}  // namespace gingham::runtime
