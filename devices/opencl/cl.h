#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "devices/description.h"

// What the files of this folder share.

namespace gingham::devices::opencl {

class PoclCache;

/// The call that failed and its status.
std::string explain(const cl::Error& error);

struct Handle {
  cl::Device device;
  /// The device is PoCL on this CPU, which runs kernels on the host's own pages and caches its machine code.
  bool native = false;
  /// With `native`, PoCL's second device for the same CPU, which runs kernels on the thread that queues them.
  std::optional<cl::Device> serial;
  /// Transfers go through pinned memory.
  bool pinned = false;
  /// The driver builds several programs at once. PoCL would take them in turn, and Oclgrind crashes.
  bool parallel = false;
  /// For PoCL, unless the user looks after it. It lasts as long as the process.
  PoclCache* pocl_cache = nullptr;
};

std::shared_ptr<Device> open(const Handle& handle, const Description& description);

}  // namespace gingham::devices::opencl
