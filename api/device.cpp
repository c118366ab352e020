#include <gingham/device.h>

#include <atomic>
#include <cstdlib>

#include "api/device_state.h"
#include "api/driver_test/probe.h"
#include "devices/discovery/ranking.h"
#include "devices/peaks.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/os/process.h"
#include "support/os/system.h"
#include "support/text.h"

namespace gingham {
namespace {

using devices::Candidate;

/// The process that loaded the drivers; 0 until one has.
std::atomic<int> driver_process = 0;
std::atomic<bool> exiting = false;

bool inherited_drivers() { return driver_process != 0 && driver_process != process_id(); }

/// A static object that is older than the drivers is destroyed after theirs, and NVIDIA's then crashes if it
/// is called.
void watch_for_exit() {
  [[maybe_unused]] static const int once = std::atexit([] { exiting = true; });
}

void refuse_inherited_drivers() {
  if (!inherited_drivers()) return;
  fail<DeviceError>(
      "this process was forked after its parent had opened a device, and drivers do not survive that; "
      "start it afresh (in Python, with multiprocessing's \"spawn\"), or fork before the first use");
}

/// The saved settings, under the options.
devices::Settings merge_settings(const DeviceOptions& options) {
  devices::Settings settings;
  try {
    settings = devices::read_settings(devices::settings_path());
  } catch (const Error& error) {
    log_once(LogLevel::Warning,
             fmt::format("{}; ignoring the file, which `gingham setup` writes anew", error.what()));
  }
  settings.experimental |= options.experimental;
  if (!options.memory_provider.empty()) settings.memory_provider = options.memory_provider;
  return settings;
}

devices::Inventory take_inventory(DeviceOptions options, const devices::Settings& settings) {
  refuse_inherited_drivers();
  driver_process = process_id();
  options.experimental = settings.experimental;
  return {devices::Catalog::with_user_rules(), settings.experimental, probing_sources(options)};
}

/// What the option or else the environment names, and which of them it is.
struct Request {
  explicit Request(const DeviceOptions& options)
      : ids(options.device.empty() ? environment("GINGHAM_DEVICE").value_or("") : options.device),
        origin(options.device.empty() ? "GINGHAM_DEVICE" : "the device option") {}

  std::string ids;
  const char* origin;
};

std::vector<Candidate> choose(devices::Inventory& inventory, const Request& request,
                              const devices::Settings& settings) {
  if (request.ids.empty()) return {inventory.usual(settings)};
  std::vector<Candidate> chosen;
  for (const std::string_view id : split(request.ids, ','))
    chosen.push_back(inventory.named(id, request.origin));
  return chosen;
}

DeviceInfo describe(const Candidate& device, const devices::MemoryProvider& provider) {
  const ir::Features& has = device.target.features;
  std::vector<std::string> features;
  for (const auto& [present, feature] : {std::pair{has.fp16, "fp16"},
                                         {has.fp64, "fp64"},
                                         {has.int64, "int64"},
                                         {has.subgroups, "subgroups"},
                                         {has.matrix_units, "matrix-units"}}) {
    if (present) features.emplace_back(feature);
  }
  return {
      .id = device.id(),
      .api = std::string(name(device.api)),
      .name = device.name,
      .vendor = device.vendor,
      .type = std::string(name(device.type)),
      .driver = device.driver + " " + device.driver_version,
      .target = device.target.family.name,
      .tier = std::string(name(device.tier)),
      .reason = device.reason,
      .features = features,
      .memory_bytes = device.memory_bytes,
      .free_bytes = provider.capacity(0).free,
      .max_allocation_bytes = device.target.limits.allocation_bytes,
      .gflops = device.gflops,
  };
}

}  // namespace

bool drivers_last() { return !exiting && !inherited_drivers(); }

DeviceList list_devices(const DeviceOptions& options) {
  const devices::Settings settings = merge_settings(options);
  devices::Inventory inventory = take_inventory(options, settings);
  const std::vector<Candidate> all = inventory.all();
  DeviceList list{{}, inventory.advice()};
  std::vector<Candidate> chosen;
  const Request request(options);
  try {
    chosen = choose(inventory, request, settings);
  } catch (const DeviceError& error) {
    const std::string_view message = error.what();  // Its further lines repeat the list.
    list.advice.emplace(list.advice.begin(), message.substr(0, message.find(":\n")));
  }
  const std::vector<size_t> cards = find_cards(all);
  for (size_t i = 0; i < all.size(); ++i) {
    // A driver that failed is not asked anything more.
    const bool usable = all[i].tier != devices::Tier::Unusable;
    DeviceInfo info = describe(all[i], {all[i], usable ? settings.memory_provider : "ledger"});
    info.card = static_cast<int>(cards[i]);
    info.selected = contains(chosen, info.id, &Candidate::id);
    list.devices.push_back(std::move(info));
  }
  return list;
}

DeviceInfo save_device(const DeviceOptions& options) {
  devices::Settings settings{.experimental = options.experimental,
                             .memory_provider = options.memory_provider};
  devices::Inventory inventory = take_inventory(options, settings);
  const Candidate device =
      options.device.empty() ? inventory.usual({}) : inventory.named(options.device, "the device option");
  DeviceInfo info = describe(device, {device, options.memory_provider});
  settings.identity = device.identity();
  settings.name = device.name;
  devices::write_settings(devices::settings_path(), settings);
  return info;
}

std::filesystem::path settings_file() { return devices::settings_path(); }

std::vector<std::string> memory_providers() {
  return {devices::kMemoryProviders.begin(), devices::kMemoryProviders.end()};
}

std::unique_lock<std::mutex> Device::State::claim() {
  refuse_inherited_drivers();
  return std::unique_lock(mutex);
}

Device::Device(const DeviceOptions& options) {
  const devices::Settings settings = merge_settings(options);
  devices::Inventory inventory = take_inventory(options, settings);
  const Candidate device = choose(inventory, Request(options), settings).front();
  for (const std::string& change : device.overrides) log_once(LogLevel::Notice, change);
  log_message(LogLevel::Info, "opening {} ({}), {}: {}", device.id(), device.name, name(device.tier),
              device.reason);
  const devices::MemoryProvider provider(device, settings.memory_provider);
  state_ = {new State{describe(device, provider), device.adapter->open(device), provider},
            DeleteWhileDriversLast()};
  watch_for_exit();
}

const DeviceInfo& Device::info() const { return state_->info; }

MemoryStats Device::memory() const {
  refuse_inherited_drivers();
  const devices::MemoryUse use = state_->device->memory_use();
  const devices::Capacity capacity = state_->provider.capacity(use.reserved);
  return {use.allocated, use.peak,       use.reserved,
          capacity.free, capacity.total, std::string(state_->provider.name()),
          use.uploaded,  use.downloaded};
}

void Device::reset_peak_memory() const { state_->device->reset_peak(); }

void Device::release_cached_memory() const {
  const auto lock = state_->claim();
  state_->device->release_cached();
}

DevicePeaks Device::measure_peaks() const {
  const auto lock = state_->claim();
  devices::Device& device = *state_->device;
  const DevicePeaks peaks{devices::measure_flops(device) / 1e9, devices::measure_bandwidth(device) / 1e9};
  device.release_cached();
  return peaks;
}

std::vector<Device> open_devices(const DeviceOptions& options) {
  const Request request(options);
  if (!contains(request.ids, ',')) return {Device(options)};
  std::vector<Device> opened;
  for (const std::string_view id : split(request.ids, ',')) {
    if (trim(id).empty())
      fail<DeviceError>("'{}', named by {}, has an empty entry", request.ids, request.origin);
    DeviceOptions one = options;
    one.device = id;
    opened.emplace_back(one);
  }
  return opened;
}

}  // namespace gingham
