#include "devices/description.h"

#include <fmt/core.h>

namespace gingham::devices {

std::string_view name(Api api) { return api == Api::OpenCL ? "opencl" : "vulkan"; }

std::string_view name(Type type) {
  return type == Type::Discrete ? "discrete" : type == Type::Integrated ? "integrated" : "cpu";
}

std::string_view vendor_name(uint32_t pci_vendor) {
  switch (pci_vendor) {
    case 0x1002: return "AMD";
    case 0x1010: return "Imagination";
    case 0x106b: return "Apple";
    case 0x10de: return "NVIDIA";
    case 0x13b5: return "Arm";
    case 0x14e4: return "Broadcom";
    case 0x5143: return "Qualcomm";
    case 0x8086: return "Intel";
    default: return "";
  }
}

std::string pci_address(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::string Description::id() const { return fmt::format("{}:{}", devices::name(api), index); }

std::string Description::identity() const {
  // A CPU driver's UUID and device name hold its version, and it has one device.
  const std::string& place = type == Type::Cpu ? "cpu" : !pci.empty() ? pci : !uuid.empty() ? uuid : name;
  return fmt::format("{}/{}/{}", devices::name(api), driver, place);
}

std::string Description::compiler() const {
  return fmt::format("{}/{}/{}/{}", devices::name(api), driver, driver_version, name);
}

ir::Family unknown_family() { return {"", false, 0, 0, 0, 0, 0, 0}; }

}  // namespace gingham::devices
