#include "codegen/cpu/cost_model.h"

#include <algorithm>
#include <bit>

#include "support/numbers.h"

namespace gingham::codegen {

double cpu_turns(int64_t groups, const Family& family) {
  // Cores start and run unevenly, which costs this share of one work-group's time. An estimate.
  constexpr double kUnevenness = 0.2;
  return real(ceil_div(groups, family.compute_units)) + kUnevenness;
}

int64_t vector_width(const Axes& run, const Target& target) {
  const int64_t widest = target.family.vector_width;
  const int64_t size = points(run).as_integer().value_or(widest);
  return std::min(widest,
                  static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(size, 1)))));
}

int64_t even_tile(int64_t size, int64_t most) {
  return ceil_div(std::max<int64_t>(size, 1), ceil_div(std::max<int64_t>(size, 1), most));
}

}  // namespace gingham::codegen
