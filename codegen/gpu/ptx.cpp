#include "codegen/gpu/ptx.h"

namespace gingham::codegen {

std::string ptx_shuffle() {
  return R"(int gingham_shuffle(int x, int distance) {
  int y;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 0x1f, 0xffffffff;" : "=r"(y) : "r"(x), "r"(distance));
  return y;
}
)";
}

std::string ptx_matrices() {
  return R"ptx(#define gingham_eight(as, m) as(m.s0), as(m.s1), as(m.s2), as(m.s3), as(m.s4), as(m.s5), as(m.s6), as(m.s7)
#define gingham_load(use, m, order, p, stride) __asm__ volatile( \
  "wmma.load." use ".sync.aligned." order ".m16n16k16.shared.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8], %9;" \
  : gingham_eight("=r", m) : "r"((uint)(size_t)(p)), "n"(stride) : "memory")
#define gingham_left(m, order, p, stride) gingham_load("a", m, order, p, stride)
#define gingham_right(m, order, p, stride) gingham_load("b", m, order, p, stride)
#define gingham_sum(m, order, p, stride) __asm__ volatile( \
  "wmma.store.d.sync.aligned." order ".m16n16k16.shared.f32 [%8], {%0, %1, %2, %3, %4, %5, %6, %7}, %9;" \
  :: gingham_eight("f", m), "r"((uint)(size_t)(p)), "n"(stride) : "memory")
#define gingham_multiply(sum, left, left_order, right, right_order) __asm__ volatile( \
  "wmma.mma.sync.aligned." left_order "." right_order ".m16n16k16.f32.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, " \
  "{%8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19, %20, %21, %22, %23}, " \
  "{%0, %1, %2, %3, %4, %5, %6, %7};" : gingham_eight("+f", sum) : gingham_eight("r", left), gingham_eight("r", right))
#define gingham_subgroup_barrier() __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory")
)ptx";
}

}  // namespace gingham::codegen
