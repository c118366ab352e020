#include "devices/opencl/clblast.h"

#include "devices/library_gemm.h"
#include "support/fail.h"
#include "support/os/system.h"

namespace gingham::devices {
namespace {

constexpr const char* kLibrary = "libclblast.so.1";

// As in clblast_c.h.
enum Constant : uint8_t { kRowMajor = 101, kColumnMajor, kAsStored = 111, kTransposed };
using Sgemm = int(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t,
                  size_t, float, cl_mem, size_t, size_t, cl_command_queue*, cl_event*);

Sgemm* sgemm() {
  static auto* const function = reinterpret_cast<Sgemm*>(find_symbol(kLibrary, "CLBlastSgemm"));
  return function;
}

}  // namespace

bool has_library_gemm() { return sgemm() != nullptr; }

void opencl::LibraryGemm::enqueue(const cl::CommandQueue& queue, cl::Event* event) const {
  if (!has_library_gemm()) fail<DeviceError>("CLBlast is not installed");
  const auto first = [&](size_t matrix) { return offsets[matrix] / sizeof(float) + scalars[3 + 3 * matrix]; };
  const auto distance = [&](size_t matrix) { return scalars[4 + 3 * matrix]; };
  const auto transposed = [&](size_t matrix) { return scalars[5 + 3 * matrix] != 0; };
  // C decides the layout, and A and B are transposed if theirs is the other.
  const auto turn = [&](size_t matrix) {
    return transposed(matrix) == transposed(2) ? kAsStored : kTransposed;
  };
  cl_command_queue handle = queue();
  const int status =
      sgemm()(transposed(2) ? kColumnMajor : kRowMajor, turn(0), turn(1), scalars[0], scalars[1], scalars[2],
              1, buffers[0](), first(0), distance(0), buffers[1](), first(1), distance(1), 0, buffers[2](),
              first(2), distance(2), &handle, event ? &(*event)() : nullptr);
  if (status != 0) fail<DeviceError>("CLBlast failed with status {}", status);
}

void opencl::clear_library_programs() {
  if (auto* clear = reinterpret_cast<int (*)()>(find_symbol(kLibrary, "CLBlastClearCache"))) clear();
}

}  // namespace gingham::devices
