#include "codegen/lower/thread_reduction.h"

#include <algorithm>

namespace gingham::codegen {

State reduce_across_threads(KernelBuilder& builder, Reducer reducer, State state, int64_t lanes,
                            int64_t count, int64_t stride) {
  const Context& context = builder.context();
  const auto keep = [&](const State& merged) {
    for (size_t i = 0; i < state.size(); ++i) state[i] = builder.declare(merged[i], lanes);
  };
  const bool words = lanes == 1 && std::ranges::all_of(state, [&](const Expr& part) {
                       return bits(computed_type(part.type(), context.target)) == 32;
                     });
  // Threads that are less than `reach` apart have been merged.
  int64_t reach = stride;
  for (; words && reach < std::min(count * stride, builder.subgroup_size()); reach *= 2) {
    State other;
    for (const Expr& part : state) other.push_back(builder.shuffle(part, reach));
    keep(merge(reducer, state, other));
  }

  // Each round has tiles of its own, and so needs one barrier.
  constexpr int64_t kRadix = 8;
  const Expr thread = builder.thread(), row = thread % stride, lane = lane_axis(lanes);
  const bool shares = reach < count * stride;
  while (reach < count * stride) {
    const int64_t radix = std::min(kRadix, count * stride / reach);
    Values tiles;
    for (const Expr& part : state) {
      tiles.push_back(context.layouts.add_tile(part.type(), {builder.threads() / reach, stride, lanes}));
      builder.store(tiles.back(), {thread / reach, row, lane}, part, thread % reach < stride);
    }
    builder.barrier();
    for (int64_t i = 0; i < radix; ++i) {
      State other;
      for (const Value& tile : tiles) other.push_back(tile(thread / (reach * radix) * radix + i, row, lane));
      keep(i == 0 ? other : merge(reducer, state, other));
    }
    reach *= radix;
  }
  if (shares && builder.in_loop()) builder.barrier();
  return state;
}

}  // namespace gingham::codegen
