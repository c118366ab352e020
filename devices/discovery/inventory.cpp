#include "devices/discovery/inventory.h"

#include <fmt/ranges.h>

#include <utility>

#include "devices/discovery/advice.h"
#include "devices/discovery/ranking.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/text.h"

namespace gingham::devices {
namespace {

constexpr std::array kApis{Api::OpenCL, Api::Vulkan};

/// What a kernel half as fast as the self-test's product does in 100 ms, for each GFLOP/s of that product.
constexpr double kWorkOfGflops = 50e6;

bool awaits_test(const Candidate& device) { return device.tier != Tier::Unusable && device.gflops == 0; }

}  // namespace

Inventory::Inventory(Catalog catalog, bool experimental, Sources sources)
    : catalog_(std::move(catalog)), experimental_(experimental), sources_(std::move(sources)) {}

std::vector<Candidate>& Inventory::devices_of(Api api) {
  std::optional<std::vector<Candidate>>& devices = devices_[static_cast<size_t>(api)];
  if (!devices) {
    const Discovery found = sources_.discover(api);
    append(problems_, found.problems);
    devices = map_to_vector(found.devices,
                            [&](const Description& one) { return catalog_.apply(one, experimental_); });
  }
  return *devices;
}

std::vector<Candidate> Inventory::gather(std::optional<Api> only) {
  std::vector<Candidate> devices;
  for (const Api api : kApis) {
    if (only.value_or(api) == api) append(devices, devices_of(api));
  }
  return devices;
}

const Candidate& Inventory::tested(const Candidate& copy) {
  Candidate& device = devices_of(copy.api).at(copy.index);
  if (!awaits_test(device)) return device;
  const TestResult verdict = sources_.test(device);
  device.gflops = verdict.gflops;
  if (verdict.gflops > 0) {
    device.reason += ", and it passed the self-test";
    int64_t& work = device.target.limits.submission_work;
    work = std::min(work, 1 + static_cast<int64_t>(kWorkOfGflops * verdict.gflops));
    if (!verdict.failure.empty() && std::exchange(device.target.features.matrix_units, false))
      device.overrides.push_back(fmt::format("matrix-units is off on {}: {}", device.id(), verdict.failure));
  } else {
    device.tier = Tier::Unusable;
    device.reason = "the self-test failed: " + verdict.failure;
  }
  return device;
}

std::vector<Candidate> Inventory::all() {
  for (const Candidate& device : gather({})) tested(device);
  return gather({});
}

std::vector<std::string> Inventory::advice() {
  std::vector<std::string> lines = advise(gather({}));
  lines.insert(lines.begin(), problems_.begin(), problems_.end());
  return lines;
}

Candidate Inventory::best(std::optional<Api> api) {
  // Only the first in rank and the other drivers of its card are tested. A failure brings up the next.
  for (;;) {
    const std::vector<Candidate> devices = gather(api);
    const std::vector<size_t> order = rank(devices), cards = find_cards(devices);
    if (devices.empty() || devices[order[0]].tier == Tier::Unusable) {
      std::vector<std::string> lines;
      for (const Candidate& device : devices)
        lines.push_back(fmt::format("{} ({}): {}", device.id(), device.name, device.reason));
      append(lines, advice());
      fail<DeviceError>("no {}device can be used{}{}", api ? fmt::format("{} ", name(*api)) : "",
                        lines.empty() ? "" : ":\n  ", fmt::join(lines, "\n  "));
    }
    bool settled = true;
    for (size_t i = 0; i < devices.size(); ++i) {
      if (cards[i] != cards[order[0]] || !awaits_test(devices[i])) continue;
      settled = false;
      if (const Candidate& device = tested(devices[i]); device.tier == Tier::Unusable) {
        log_once(LogLevel::Notice,
                 fmt::format("skipping {} ({}): {}", device.id(), device.name, device.reason));
      }
    }
    if (settled) return devices[order[0]];
  }
}

Candidate Inventory::named(std::string_view given, std::string_view origin) {
  const std::string id = lower_case(trim(given));
  for (const Api api : kApis) {
    if (id == name(api)) return best(api);
    if (!id.starts_with(name(api))) continue;
    for (const Candidate& device : devices_of(api)) {
      if (device.id() != id) continue;
      if (tested(device).tier != Tier::Unusable) return device;
      fail<DeviceError>("{} ({}), named by {}, is unusable: {}", id, device.name, origin, device.reason);
    }
  }
  std::vector<std::string> lines;
  for (const Candidate& device : gather({}))
    lines.push_back(fmt::format("{} is {}", device.id(), device.name));
  append(lines, advice());
  fail<DeviceError>("there is no device '{}', named by {}:\n  {}", given, origin, fmt::join(lines, "\n  "));
}

Candidate Inventory::usual(const Settings& settings) {
  if (!settings.identity.empty()) {
    std::string trouble = "is gone";
    for (const Candidate& device :
         devices_of(settings.identity.starts_with("vulkan") ? Api::Vulkan : Api::OpenCL)) {
      if (device.identity() != settings.identity) continue;
      if (tested(device).tier != Tier::Unusable) return device;
      trouble = fmt::format("is unusable ({})", device.reason);
    }
    log_once(LogLevel::Notice,
             fmt::format("the saved device, {}, {}; choosing another. `gingham setup` saves a new choice",
                         settings.name, trouble));
  }
  Candidate device = best({});
  if (device.type == Type::Cpu) {
    log_once(
        LogLevel::Notice,
        fmt::format("no working GPU was found, so the CPU is used ({}); see `gingham devices`", device.id()));
  }
  return device;
}

}  // namespace gingham::devices
