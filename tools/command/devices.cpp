#include <gingham/process.h>

#include <algorithm>
#include <iostream>

#include "commands.h"
#include "console.h"
#include "reports.h"

namespace gingham::command {
namespace {

Json to_json(const DeviceInfo& device) {
  return {
      {"id", device.id},
      {"api", device.api},
      {"name", device.name},
      {"vendor", device.vendor},
      {"type", device.type},
      {"driver", device.driver},
      {"memory_bytes", device.memory_bytes},
      {"free_bytes", device.free_bytes},
      {"max_allocation_bytes", device.max_allocation_bytes},
      {"features", device.features},
      {"target", device.target},
      {"card", device.card},
      {"gflops", device.gflops},
      {"tier", device.tier},
      {"reason", device.reason},
      {"selected", device.selected},
  };
}

/// A heading for each card, and under it each driver that reaches it.
void print_cards(std::vector<DeviceInfo> devices) {
  std::ranges::stable_sort(devices, {}, &DeviceInfo::card);
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& device = devices[i];
    if (i == 0 || device.card != devices[i - 1].card) {
      fmt::print("{}\n", device.type == "cpu"
                             ? "CPU"
                             : fmt::format("{} ({} GPU)", printable(device.name), device.type));
    }
    fmt::print("{} {:<9} {}; {}\n", device.selected ? '*' : ' ', device.id, printable(device.name),
               printable(device.driver));
    fmt::print("{:12}{}: {}\n", "", device.tier, printable(device.reason));
    if (device.tier == "unusable") continue;
    fmt::print("{:12}{}, {} free of {}, target {}{}{}\n", "", speed_text(device.gflops),
               size_text(device.free_bytes), size_text(device.memory_bytes), device.target,
               device.features.empty() ? "" : ", with ", fmt::join(device.features, " "));
  }
}

/// The id that the user picks by typing it, or the selected one by Enter.
std::string ask(const std::vector<DeviceInfo>& devices) {
  const auto selected = std::ranges::find(devices, true, &DeviceInfo::selected);
  const auto usual =
      selected != devices.end()
          ? selected
          : std::ranges::find_if(devices, [](const DeviceInfo& device) { return device.tier != "unusable"; });
  if (usual == devices.end()) throw DeviceError("no device can be used");
  for (;;) {
    fmt::print("\nDevice to use [{}], or q to quit: ", usual->id);
    std::fflush(stdout);
    std::string answer;
    const bool answered = static_cast<bool>(std::getline(std::cin, answer));
    answer = lower_case(printable(answer));
    std::erase(answer, ' ');
    if (!answered || answer == "q") throw Error("nothing was saved");
    const auto found = answer.empty() ? usual : std::ranges::find(devices, answer, &DeviceInfo::id);
    if (found != devices.end() && found->tier != "unusable") return found->id;
    fmt::print("{}\n", found == devices.end()
                           ? fmt::format("Type a device's id, such as {}.", usual->id)
                           : fmt::format("{} is unusable: {}", found->id, printable(found->reason)));
  }
}

}  // namespace

void list_devices(const Arguments& arguments) {
  const DeviceList list = gingham::list_devices(arguments.device);
  if (arguments.json) {
    Json all = Json::array();
    for (const DeviceInfo& device : list.devices) all.push_back(to_json(device));
    fmt::print("{}", to_text(all));
  } else {
    print_cards(list.devices);
  }
  std::fflush(stdout);
  std::ranges::for_each(list.advice, list.devices.empty() ? complain : notice);
}

void setup(const Arguments& arguments) {
  DeviceOptions options = arguments.device;
  options.retest = true;
  if (!arguments.automatic && options.device.empty()) {
    if (!is_terminal(stdin))
      throw UsageError("setup asks a question, and needs a terminal; a script gives --auto or --device");
    const DeviceList list = gingham::list_devices(options);
    print_cards(list.devices);
    std::fflush(stdout);
    std::ranges::for_each(list.advice, complain);
    options.device = ask(list.devices);
    options.retest = false;
  }
  const DeviceInfo device = save_device(options);
  fmt::print("{} ({}) passed the self-test at {}.\nSaved in {}\n", device.id, printable(device.name),
             speed_text(device.gflops), settings_file().string());
  if (const char* named = std::getenv("GINGHAM_DEVICE"); named && *named) {
    notice(fmt::format("GINGHAM_DEVICE is {}, which beats the settings while it is set", named));
  }
}

}  // namespace gingham::command
