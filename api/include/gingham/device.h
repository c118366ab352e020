#pragma once

#include <gingham/export.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace gingham {

/// What is known about one device under one driver.
struct DeviceInfo {
  /// "opencl:0", "vulkan:1".
  std::string id;
  /// "opencl" or "vulkan".
  std::string api;
  std::string name, vendor;
  /// "discrete", "integrated" or "cpu".
  std::string type;
  /// With its version.
  std::string driver;
  /// The family that kernels are made for.
  std::string target;
  /// "supported", "experimental" or "unusable", and why.
  std::string tier, reason;
  /// Those that it has of "fp16", "fp64", "int64", "subgroups" and "matrix-units".
  std::vector<std::string> features;
  int64_t memory_bytes = 0, free_bytes = 0, max_allocation_bytes = 0;
  /// Of a matrix product in the self-test; 0 for an unusable device.
  double gflops = 0;
  /// In a list: the same for all drivers of one card, and for all CPU devices.
  int card = 0;
  /// In a list: whether the same options would open this device.
  bool selected = false;
};

/// Which device to open, and how.
struct DeviceOptions {
  /// "opencl:0", or "vulkan" for the best device of that API. Empty: GINGHAM_DEVICE, then the saved settings,
  /// then the automatic choice.
  std::string device;
  /// Lifts the catalog's overrides.
  bool experimental = false;
  /// One of memory_providers(). Empty: the saved one, or the best at hand.
  std::string memory_provider;
  /// Repeats self-tests whose verdicts are known.
  bool retest = false;
  /// The path of a `gingham` command. If given, drivers are first tried in a child process, so that one that
  /// crashes or hangs is only marked unusable.
  std::filesystem::path probe_command;
};

/// The result of list_devices().
struct DeviceList {
  std::vector<DeviceInfo> devices;
  /// Why a driver or a GPU of the machine is missing from the list, and what to do.
  std::vector<std::string> advice;
};

/// Every device of both APIs. Runs the self-test on those that have not had it.
GINGHAM_API DeviceList list_devices(const DeviceOptions& options = {});

/// Saves the device that `options.device` names, or the automatic choice, with the options, as the user's
/// settings.
GINGHAM_API DeviceInfo save_device(const DeviceOptions& options = {});
GINGHAM_API std::filesystem::path settings_file();

GINGHAM_API std::vector<std::string> memory_providers();

/// The child's side of `probe_command`: does what `request` says and returns the text to print.
GINGHAM_API std::string answer_probe(const std::string& request, bool experimental);

/// In bytes.
struct MemoryStats {
  /// In the buffers of this Device's sessions, now and at most.
  int64_t allocated = 0, peak = 0;
  /// Held from the driver: `allocated`, and blocks kept for reuse.
  int64_t reserved = 0;
  /// Of the whole card, as `provider` tells.
  int64_t free = 0, total = 0;
  std::string provider;
  /// Copied from the host to this Device, and back, since it was opened. A CPU device uses large inputs and
  /// outputs where they are, and those do not count.
  int64_t uploaded = 0, downloaded = 0;
};

/// The most that kernels made for the purpose reach: the two lines of a roofline.
struct DevicePeaks {
  /// In float32 multiply-adds, each counted as two operations.
  double gflops = 0;
  /// Reading more than the caches hold.
  double gb_per_second = 0;
};

/// An open device. Copies are the same device, and may be used from any thread.
class GINGHAM_API Device {
 public:
  /// Throws a DeviceError if the named device is absent or unusable, or if none works.
  explicit Device(const DeviceOptions& options = {});

  const DeviceInfo& info() const;

  /// How much memory is in use now. It does not wait for a run.
  MemoryStats memory() const;
  /// Starts MemoryStats::peak again from what is allocated now.
  void reset_peak_memory() const;
  /// Returns the blocks that were kept for reuse to the driver.
  void release_cached_memory() const;

  /// Takes a fraction of a second, and up to 256 MiB that count toward the peak of memory.
  DevicePeaks measure_peaks() const;

  struct State;

 private:
  friend class DeviceTensor;
  friend class Session;
  std::shared_ptr<State> state_;
};

/// The devices of a comma list such as "opencl:0,vulkan:0"; one device for anything else.
GINGHAM_API std::vector<Device> open_devices(const DeviceOptions& options = {});

}  // namespace gingham
