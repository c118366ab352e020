#include "api/probe.h"

#include <gingham/gingham.h>

#include <charconv>

#include "api/self_test.h"
#include "devices/kernel_cache.h"
#include "devices/open.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/log.h"
#include "support/process.h"
#include "support/system.h"
#include "support/text.h"

namespace gingham {
namespace {

using devices::Api;
using devices::Candidate;
using devices::Verdict;

/// Drivers print what they like, so the child's answer follows a mark.
constexpr std::string_view kMark = "\ngingham verdict: ";

class Inconclusive : public DeviceError {
  using DeviceError::DeviceError;
};

std::string to_text(const Verdict& verdict) { return fmt::format("{} {}", verdict.gflops, verdict.failure); }

Verdict from_text(std::string_view text) {
  Verdict verdict;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), verdict.gflops).ptr;
  verdict.failure = trim(text.substr(rest - text.data()));
  return verdict;
}

devices::KernelCache verdicts() { return devices::KernelCache(fmt::format("verdicts/{}", version())); }

Verdict ask_child(const DeviceOptions& options, const std::string& request) {
  constexpr double kUsualSeconds = 30;
  const double given = std::atof(environment("GINGHAM_PROBE_SECONDS").value_or("").c_str());
  const double seconds = given > 0 ? given : kUsualSeconds;
  std::vector<std::string> arguments{options.probe_command, "probe", request};
  if (options.experimental) arguments.emplace_back("--experimental");
  const ProcessResult child = run_process(arguments, seconds);
  if (!child.err.empty()) log_message(LogLevel::Info, "while {} was tried: {}", request, trim(child.err));
  if (child.timed_out) return {0, fmt::format("the driver gave no answer in {} s", seconds)};
  if (!child.signal.empty()) return {0, fmt::format("the driver crashed ({})", child.signal)};
  const size_t mark = child.out.rfind(kMark);
  // With no crash and no verdict, the fault is not known to be the driver's, so nothing must be remembered.
  if (mark == std::string::npos)
    fail<Inconclusive>("the test ended with status {}: {}", child.status, trim(child.err));
  return from_text(child.out.substr(mark + kMark.size()));
}

/// Changes when drivers may have been installed, removed or redirected, and at each boot.
Hash installation(Api api) {
  std::string text =
      fmt::format("{}\n{}", name(api), read_line("/proc/sys/kernel/random/boot_id").value_or(""));
  for (const char* variable :
       {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "RUSTICL_ENABLE", "VK_ICD_FILENAMES",
        "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "RADV_FORCE_FAMILY", "LD_LIBRARY_PATH"}) {
    text += '\n' + environment(variable).value_or("");
  }
  for (const std::string& path :
       {environment("OCL_ICD_VENDORS").value_or("/etc/OpenCL/vendors"), std::string("/etc/ld.so.cache"),
        std::string("/etc/vulkan/icd.d"), std::string("/usr/share/vulkan/icd.d")}) {
    std::error_code ignored;
    text += fmt::format("\n{}", std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
  }
  return hash_text(text);
}

devices::Discovery discover(Api api, const DeviceOptions& options) {
  const Hash key = installation(api);
  std::optional<std::string> failure = options.retest ? std::nullopt : verdicts().load(key);
  if (!failure && !options.probe_command.empty()) {
    failure = ask_child(options, std::string(name(api))).failure;
    verdicts().store(key, *failure);
  }
  if (failure && !failure->empty()) {
    return {{},
            {fmt::format("{} is left out: when its devices were listed, {}. `gingham setup` tries again",
                         name(api), *failure)}};
  }
  return devices::discover(api, {.validate = environment("GINGHAM_VALIDATE") == "1"});
}

Verdict test(const Candidate& device, const DeviceOptions& options) {
  const Hash key = hash_text(fmt::format("{}\n{}\n{}\n{}\n{}", device.identity(), device.compiler(),
                                         device.target.family.name, device.overrides.size(),
                                         device.target.features.matrix_units));
  // A failure may be the compiler's, so it stands only while the kernels are the same.
  const auto stamp = [&](const Verdict& verdict) {
    return verdict.gflops > 0 ? Hash{} : self_test_kernels(device.target);
  };
  if (const auto known = options.retest ? std::nullopt : verdicts().load(key)) {
    const size_t space = known->find(' ');
    Verdict verdict = from_text(known->substr(space + 1));
    if (known->substr(0, space) == stamp(verdict).hex()) return verdict;
  }
  log_message(LogLevel::Notice, "testing {} ({})", device.id(), device.name);
  Verdict verdict = options.probe_command.empty() ? run_self_test(device) : ask_child(options, device.id());
  if (verdict.gflops == 0)
    verdict.failure = printable(verdict.failure.substr(0, 400)) + "; `gingham setup` tests again";
  verdicts().store(key, stamp(verdict).hex() + ' ' + to_text(verdict));
  return verdict;
}

}  // namespace

devices::Inventory::Sources guarded_sources(const DeviceOptions& options) {
  const auto list = [=](Api api) -> devices::Discovery {
    try {
      return discover(api, options);
    } catch (const Inconclusive& error) {
      return {{}, {fmt::format("{} is left out: {}", name(api), error.what())}};
    }
  };
  const auto judge = [=](const Candidate& device) -> Verdict {
    try {
      return test(device, options);
    } catch (const Inconclusive& error) {
      return {0, error.what()};
    }
  };
  return {list, judge};
}

std::string answer_probe(const std::string& request, bool experimental) {
  disable_core_dumps();
  const Api api = request.starts_with("vulkan") ? Api::Vulkan : Api::OpenCL;
  Verdict verdict{0, request == name(api) ? "" : "the device was not listed again"};
  for (const devices::Description& device : devices::discover(api).devices) {
    if (device.id() == request)
      verdict = run_self_test(devices::Catalog::with_user_rules().apply(device, experimental));
  }
  return fmt::format("{}{}\n", kMark, to_text(verdict));
}

}  // namespace gingham
