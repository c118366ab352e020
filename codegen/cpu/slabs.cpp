#include "codegen/cpu/slabs.h"
#include <algorithm>

namespace gingham::codegen {
namespace {

/// The longest depth that is taken whole, in terms. Slabs have between a quarter and three quarters of it.
int64_t longest_depth(const Family& family) {
  // The bytes of L2 that a block's rows and columns take for each term, and the least depth in terms. Both
  // are estimates.
  constexpr int64_t kBytesPerTerm = 1024, kShortest = 64;
  return std::max(family.l2_bytes / kBytesPerTerm, kShortest);
}

}  // namespace

size_t slab_axes(const Axes& depth, const Family& family) {
  const int64_t longest = longest_depth(family);
  int64_t size = points(depth).as_integer().value_or(0);
  if (size <= longest) return 0;
  size_t count = 0;
  while (size > longest * 3 / 4) size /= size_hint(depth[count++].extent());
  return size >= longest / 4 ? count : 0;
}

void cut_into_slabs(Contraction& contraction, const Family& family) {
  const int64_t longest = longest_depth(family), most = longest * 3 / 4;
  if (points(contraction.depth).as_integer().value_or(0) <= longest) return;
  int64_t inner = 1;
  auto axis = contraction.depth.end() - 1;
  for (; inner * size_hint(axis->extent()) <= most; --axis) inner *= size_hint(axis->extent());
  const int64_t size = size_hint(axis->extent());
  for (int64_t part = most / inner; part > 1 && part * inner >= longest / 4; --part) {
    if (size % part != 0 || part * inner % family.vector_width != 0) continue;
    const Axis high(size / part), low(part);
    Rewriter split = substitution({*axis}, {high * part + low});
    contraction.left = split(contraction.left);
    contraction.right = split(contraction.right);
    *axis = low;
    contraction.depth.insert(axis, high);
    return;
  }
}

}  // namespace gingham::codegen
