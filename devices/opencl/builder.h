#pragma once

#include "devices/opencl/cl.h"
#include "devices/pocl/cache.h"

namespace gingham::devices::opencl {

/// A kernel of a built program.
struct Entry {
  cl::Program program;
  std::string name;
};

/// The kernel of sequencer.h, for one set of kernels that it calls.
struct Sequencer {
  Entry entry;
  /// Absent where PoCL's cache is the user's.
  std::optional<PoclChecksum> checksum;
};

/// Builds kernels, many to a program: a driver's fixed cost for each program is most of a warm start.
class Builder {
 public:
  /// `device` is one of the handle's.
  Builder(cl::Context context, cl::Device device, const Handle& handle, const Description& description);

  std::vector<Entry> build(std::span<const KernelSource> sources) const;
  /// For sources that can all be called. It is in the pocl_context() of the moment.
  Sequencer build_sequencer(std::span<const KernelSource> sources) const;

 private:
  cl::Program build_program(const cl::Context& context, const std::string& text) const;

  cl::Context context_;
  cl::Device device_;
  Handle handle_;
  KernelCache groups_, programs_;
};

}  // namespace gingham::devices::opencl
