#pragma once

#include "devices/discovery/catalog.h"
#include "devices/discovery/settings.h"

namespace gingham::devices {

/// The outcome of a self-test.
struct TestResult {
  /// Above 0 if it passed.
  double gflops = 0;
  /// Why it failed. If `gflops` is above 0 too, only the matrix units failed.
  std::string failure;
};

/// The machine's devices. Drivers are loaded, and devices tested, only when a question needs them.
class Inventory {
 public:
  struct Sources {
    std::function<Discovery(Api)> discover;
    std::function<TestResult(const Candidate&)> test;
  };

  Inventory(Catalog catalog, bool experimental, Sources sources);

  /// Every device, tested: OpenCL's, then Vulkan's.
  std::vector<Candidate> all();

  /// What went wrong with drivers, and what to do about GPUs that are missing.
  std::vector<std::string> advice();

  /// The device called "opencl:0", or the best of "opencl". Throws a DeviceError if it is absent or unusable.
  /// `origin` says who asked, for that message.
  Candidate named(std::string_view id, std::string_view origin);

  /// The saved device or, with a notice if that is gone or unusable, the best of all.
  Candidate usual(const Settings& settings);

 private:
  std::vector<Candidate>& devices_of(Api api);
  /// Copies of the devices of one API or both, as far as they have been tested.
  std::vector<Candidate> gather(std::optional<Api> api);
  const Candidate& tested(const Candidate& device);
  Candidate best(std::optional<Api> api);

  Catalog catalog_;
  bool experimental_;
  Sources sources_;
  std::array<std::optional<std::vector<Candidate>>, 2> devices_;
  std::vector<std::string> problems_;
};

}  // namespace gingham::devices
