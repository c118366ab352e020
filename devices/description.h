#pragma once

#include <optional>

#include "devices/device.h"

namespace gingham::devices {

enum class Api { OpenCL, Vulkan };

/// In the order of preference.
enum class Type { Discrete, Integrated, Cpu };

/// "opencl", "vulkan"; "discrete", "integrated", "cpu".
std::string_view name(Api api);
std::string_view name(Type type);

/// "NVIDIA", "AMD" and so on; empty for a PCI vendor that makes no GPU that we know.
std::string_view vendor_name(uint32_t pci_vendor);

/// "0000:01:00.0", as Linux writes it.
std::string pci_address(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function);

/// Bytes of a device's memory, over all processes.
struct Capacity {
  int64_t free = 0, total = 0;
};

struct DriverOptions {
  /// Runs Vulkan under its validation layer, synchronization included. Any message makes wait() throw.
  bool validate = false;
  /// Treats the device as a discrete card, whatever it is: memory is reached by copies alone, and OpenCL
  /// programs are cached as binaries. This lets those paths be tested on a CPU.
  bool as_discrete = false;
};

struct Description;

/// A driver's handle on a device that is not open.
class Adapter {
 public:
  virtual ~Adapter() = default;
  virtual std::shared_ptr<Device> open(const Description& description) const = 0;
  /// Absent if the driver has no query for it.
  virtual std::optional<Capacity> capacity() const = 0;
};

/// What a driver says about a device.
struct Description {
  Api api = Api::OpenCL;
  int index = 0;
  std::string name, vendor, driver, driver_version;
  Type type = Type::Cpu;
  int64_t memory_bytes = 0;
  /// Empty where the driver does not tell.
  std::string pci, uuid;
  /// Of the family, only the numbers that the driver gave; the others are 0 until the catalog fills them in.
  ir::Target target;
  /// Why the device cannot be opened; empty if it can.
  std::string obstacle;
  std::shared_ptr<const Adapter> adapter;

  /// "opencl:0".
  std::string id() const;
  /// Tells this device from the others whatever their order, and stays the same when its driver is updated.
  std::string identity() const;
  /// Changes with anything that could change the code that the driver makes.
  std::string compiler() const;
};

/// The devices of one API.
struct Discovery {
  std::vector<Description> devices;
  /// What went wrong with drivers whose devices could not be listed.
  std::vector<std::string> problems;
};

/// A family with all its numbers 0, for a driver to fill in.
ir::Family unknown_family();

}  // namespace gingham::devices
