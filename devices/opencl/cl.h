#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "devices/description.h"
#include "devices/kernel_cache.h"

// What the files of this folder share.

namespace gingham::devices::opencl {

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
};

std::shared_ptr<Device> open(const Handle& handle, const Description& description);

struct Entry {
  cl::Program program;
  std::string name;
};

/// Builds kernels, many to a program: a driver's fixed cost for each program is most of a warm start.
class Builder {
 public:
  /// `binaries`: keep programs as binaries, for a driver that has no good cache of its own.
  Builder(cl::Context context, cl::Device device, const Description& description, bool binaries,
          bool parallel);

  std::vector<Entry> build(std::span<const KernelSource> sources) const;
  /// The sequencer for sources that can all be called.
  Entry build_sequencer(std::span<const KernelSource> sources) const;

 private:
  cl::Program build_program(const std::string& text) const;

  cl::Context context_;
  cl::Device device_;
  KernelCache groups_, programs_;
  bool binaries_, parallel_;
};

}  // namespace gingham::devices::opencl
