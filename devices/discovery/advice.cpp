#include "devices/discovery/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/os/system.h"

namespace gingham::devices {
namespace fs = std::filesystem;
namespace {

/// A GPU as the kernel sees it.
struct Card {
  fs::path folder;
  std::string pci, vendor, kernel_driver;
};

uint32_t read_hex(const fs::path& path) {
  return std::strtoul(read_line(path).value_or("0").c_str(), nullptr, 16);
}

std::vector<Card> find_gpus(const Machine& machine) {
  constexpr uint32_t kDisplay = 0x03, kAccelerator = 0x12;
  std::vector<Card> cards;
  for (const fs::path& folder : list_folder(machine.pci_devices())) {
    const uint32_t kind = read_hex(folder / "class") >> 16;
    const std::string vendor(vendor_name(read_hex(folder / "vendor")));
    const bool known = vendor == "NVIDIA" || vendor == "AMD" || vendor == "Intel";
    if (!known || (kind != kDisplay && (kind != kAccelerator || vendor != "AMD"))) continue;
    std::error_code ignored;
    cards.push_back(
        {folder, folder.filename(), vendor, fs::read_symlink(folder / "driver", ignored).filename()});
  }
  return cards;
}

bool present(const fs::path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

/// What keeps this process from a device file; empty if nothing does.
std::string check_node(const Machine& machine, const std::string& node) {
  const fs::path path = machine.root / "dev" / node;
  if (!present(path)) return fmt::format("/dev/{} is missing; a container must be given that device", node);
  if (machine.may_use(path)) return "";
  return fmt::format(
      "you have no permission on /dev/{}; join the render and video groups "
      "(sudo usermod -aG render,video $USER) and log in again",
      node);
}

std::string why_missing(const Card& card, const Machine& machine) {
  if (card.kernel_driver == "vfio-pci") return "it is set aside for a virtual machine (vfio-pci)";
  if (card.vendor == "NVIDIA") {
    if (card.kernel_driver != "nvidia")
      return "NVIDIA's kernel driver is not in use; install nvidia-driver and restart";
    const std::string fault = check_node(machine, "nvidiactl");
    return fault.empty() ? "install nvidia-opencl-icd or nvidia-vulkan-icd, in the kernel driver's version"
                         : fault;
  }
  const bool amd = card.vendor == "AMD";
  if (card.kernel_driver.empty()) {
    return fmt::format("no kernel driver has taken it; install {} or a newer kernel, and restart",
                       amd ? "firmware-amd-graphics" : "firmware-misc-nonfree");
  }
  for (const fs::path& entry : list_folder(card.folder / "drm")) {
    const std::string node = entry.filename();
    if (!node.starts_with("renderD")) continue;
    if (std::string fault = check_node(machine, "dri/" + node); !fault.empty()) return fault;
  }
  return amd ? "install mesa-vulkan-drivers, or ROCm's OpenCL"
             : "install intel-opencl-icd or mesa-vulkan-drivers";
}

std::string why_no_opencl(const Card& card, const Machine& machine) {
  if (card.vendor == "AMD" && present(machine.root / "dev/kfd")) {
    if (std::string fault = check_node(machine, "kfd"); !fault.empty()) return fault;
  }
  if (card.vendor == "NVIDIA" || !present(machine.root / "etc/OpenCL/vendors/rusticl.icd") ||
      environment("RUSTICL_ENABLE")) {
    return "";
  }
  return fmt::format("Rusticl is installed but switched off; set RUSTICL_ENABLE={}",
                     card.vendor == "AMD" ? "radeonsi" : "iris");
}

}  // namespace

std::vector<std::string> advise(std::span<const Candidate> listed, const Machine& machine) {
  std::vector<std::string> advice;
  for (const Card& card : find_gpus(machine)) {
    const auto seen_by = [&](Api api) {
      return std::ranges::any_of(listed, [&](const Candidate& device) {
        return device.api == api && device.type != Type::Cpu &&
               (device.pci.empty() ? device.vendor == card.vendor : device.pci == card.pci);
      });
    };
    if (seen_by(Api::OpenCL)) continue;
    const std::string subject = fmt::format("the {} GPU at {}", card.vendor, card.pci);
    if (!seen_by(Api::Vulkan))
      advice.push_back(fmt::format("{} is not listed: {}", subject, why_missing(card, machine)));
    if (const std::string why = why_no_opencl(card, machine); !why.empty()) {
      advice.push_back(fmt::format("{} has no OpenCL device: {}", subject, why));
    }
  }
  if (listed.empty()) advice.emplace_back("to run on the CPU, install pocl-opencl-icd");
  return advice;
}

}  // namespace gingham::devices
