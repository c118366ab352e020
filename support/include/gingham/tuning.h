#pragma once

#include <functional>

namespace gingham {

/// How far tuning has come. Kernels of the same sizes and work count once.
struct TuneReport {
  /// The schedules that the cost model offers besides those in use, and how many of them have been tried.
  int candidates = 0, tried = 0;
  /// Kernels that have a faster schedule now.
  int improved = 0;
  /// The sum of all kernels' times.
  double seconds_before = 0, seconds_after = 0;
};

struct TuneOptions {
  /// No trial starts that is likely to end after this, except the first.
  double seconds = 60;
  /// Called often, between builds and between runs. False ends the tuning, as an exception does; what was
  /// found by then is kept. It must not use the device.
  std::function<bool(const TuneReport&)> progress;
};

}  // namespace gingham
