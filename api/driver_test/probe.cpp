#include "api/driver_test/probe.h"

#include <gingham/gingham.h>

#include "api/driver_test/self_test.h"
#include "devices/discovery/test_cache.h"
#include "devices/open.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/os/process.h"
#include "support/os/system.h"
#include "support/text.h"

namespace gingham {
namespace {

using devices::Api;
using devices::Candidate;
using devices::TestOutcome;
using devices::TestResult;
using devices::TestStatus;

/// Drivers print what they like, so the child's answer follows a mark.
constexpr std::string_view kMark = "\ngingham result: ";

/// A request names an API, whose devices are then listed, or a device to test. After a device, this asks for
/// the test of its matrix units.
constexpr std::string_view kMatrixUnits = "/matrix-units";

double timeout_seconds() {
  constexpr double kUsualSeconds = 30;
  const double given = std::atof(environment("GINGHAM_PROBE_SECONDS").value_or("").c_str());
  return given > 0 ? given : kUsualSeconds;
}

TestOutcome failed(TestStatus status, std::string_view why) {
  return {status, {0, printable(why.substr(0, 400))}};
}

TestOutcome ask_child(const DeviceOptions& options, const std::string& request) {
  const double seconds = timeout_seconds();
  std::vector<std::string> arguments{options.probe_command, "probe", request};
  if (options.experimental) arguments.emplace_back("--experimental");
  const ProcessResult child = run_process(arguments, seconds);
  if (!child.err.empty()) log_message(LogLevel::Info, "while {} was tried: {}", request, trim(child.err));
  if (child.timed_out)
    return failed(TestStatus::TimedOut, fmt::format("the driver gave no answer in {} s", seconds));
  if (child.crashed) return failed(TestStatus::Crashed, fmt::format("the driver crashed ({})", child.signal));
  if (!child.signal.empty())
    return failed(TestStatus::Inconclusive, fmt::format("the test was stopped ({})", child.signal));
  const size_t mark = child.out.rfind(kMark);
  if (mark == std::string::npos)
    return failed(TestStatus::Inconclusive,
                  fmt::format("the test ended with status {}: {}", child.status, trim(child.err)));
  return {TestStatus::Finished, devices::parse_test_result(child.out.substr(mark + kMark.size()))};
}

/// The result on a request: from the disk, from a child process if the options name a command, or else from
/// `here`. A failure stands only while `kernels` stays the same, since it may be the compiler's.
TestResult run_test(const DeviceOptions& options, const std::string& request, Hash driver,
                    const std::function<Hash()>& kernels, const std::function<TestOutcome()>& here,
                    const std::string& notice = "") {
  const bool isolated = !options.probe_command.empty();
  const auto run = [&] {
    if (!notice.empty()) log_message(LogLevel::Notice, "{}", notice);
    try {
      return isolated ? ask_child(options, request) : here();
    } catch (const DeviceError& error) {
      return failed(TestStatus::Inconclusive, error.what());
    }
  };
  const auto conditions = [&] { return mix(kernels(), hash_text(std::to_string(timeout_seconds()))); };
  return devices::run_cached({driver, conditions, run, isolated, options.retest});
}

devices::Discovery discover(Api api, const DeviceOptions& options) {
  // Without a child process, there is no safe way to learn more.
  const auto here = [] { return TestOutcome{TestStatus::Inconclusive}; };
  const TestResult result = run_test(
      options, std::string(name(api)), hash_text(describe_driver_installation().append(name(api))),
      [] { return Hash{}; }, here);
  if (!result.failure.empty()) {
    return {{},
            {fmt::format("{} is left out: when its devices were listed, {}. `gingham setup` tries again",
                         name(api), result.failure)}};
  }
  return devices::discover(api, {.validate = environment("GINGHAM_VALIDATE") == "1"});
}

TestResult test(const Candidate& device, const DeviceOptions& options) {
  const Hash key = hash_text(fmt::format("{}\n{}\n{}\n{}\n{}", device.identity(), device.compiler(),
                                         device.target.family.name, device.overrides.size(),
                                         device.target.features.matrix_units));
  const auto kernels = [&] { return self_test_kernels(device.target); };
  TestResult result = run_test(
      options, device.id(), key, kernels, [&] { return TestOutcome{.result = run_self_test(device)}; },
      fmt::format("testing {} ({})", device.id(), device.name));
  if (result.gflops > 0 && device.target.features.matrix_units) {
    // They have a process of their own, so that a crash there costs the device nothing else.
    result.failure =
        run_test(options, device.id().append(kMatrixUnits), mix(key, hash_text(kMatrixUnits)), kernels, [&] {
          return TestOutcome{.result = test_matrix_units(device)};
        }).failure;
  }
  if (!result.failure.empty()) result.failure += "; `gingham setup` tests again";
  return result;
}

}  // namespace

devices::Inventory::Sources probing_sources(const DeviceOptions& options) {
  return {[=](Api api) { return discover(api, options); },
          [=](const Candidate& device) { return test(device, options); }};
}

std::string answer_probe(const std::string& request, bool experimental) {
  disable_core_dumps();
  const auto answer = [](const TestResult& result) { return fmt::format("{}{}\n", kMark, to_text(result)); };
  const Api api = request.starts_with("vulkan") ? Api::Vulkan : Api::OpenCL;
  const devices::Discovery found = devices::discover(api);
  if (request == name(api)) return answer({});
  for (const devices::Description& listed : found.devices) {
    const Candidate device = devices::Catalog::with_user_rules().apply(listed, experimental);
    if (request == device.id()) return answer(run_self_test(device));
    if (request == device.id().append(kMatrixUnits)) return answer(test_matrix_units(device));
  }
  fail<DeviceError>("the device was not listed again");
}

}  // namespace gingham
