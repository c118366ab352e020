#pragma once

#include "devices/opencl/cl.h"

namespace gingham::devices::opencl {

/// One launch of ir/library_gemm.h. CLBlast is loaded when it is first wanted, so only those who tune need
/// it.
struct LibraryGemm {
  std::vector<cl::Buffer> buffers;
  /// In bytes.
  std::vector<size_t> offsets;
  std::vector<int32_t> scalars;

  /// It may queue several kernels, and `event` is the last one's. Throws a DeviceError if CLBlast is missing
  /// or fails.
  void enqueue(const cl::CommandQueue& queue, cl::Event* event) const;
};

/// Lets go of the programs that CLBlast has built, and so of their contexts.
void clear_library_programs();

}  // namespace gingham::devices::opencl
