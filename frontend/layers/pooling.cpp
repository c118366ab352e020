#include "frontend/layers/catalog.h"
#include "frontend/layers/windows.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

/// A layer has its rank in its name; an operation takes its input's.
int spatial_rank(Call& call) {
  return call.layer().kind->operation ? std::max(call.input().rank() - 2, 1) : call.spatial_rank();
}

template <bool Average>
Outputs pool(Call& call) {
  const int rank = spatial_rank(call);
  const std::vector<int64_t> window = call["pool_size"].sizes(rank, 2);
  ops::Sliding sliding = read_sliding(call, window);
  if (!call["strides"]) sliding.strides = window;
  return with_channels_last(call, call.input(), rank, [&](const Value& x) {
    return Average ? ops::average_pool(x, ir::to_dims(window), sliding)
                   : ops::max_pool(x, ir::to_dims(window), sliding);
  });
}

template <bool Average>
Outputs global_pool(Call& call) {
  const Value x = call.input(), mask = call.masked_input().mask;
  const int rank = call.spatial_rank(), first = channels_first(call) ? 2 : 1;
  ops::require_rank(x, rank + 2, "the input");
  const std::vector<int> space = ops::axis_range(first, first + rank);
  const bool keep = call["keepdims"].flag();
  if (!Average) return ops::reduce(x, Reducer::Max, space, keep);
  if (!mask || rank > 1) return ops::mean(x, space, keep);
  const Value counted = ops::unsqueeze(mask, {3 - first});
  return ops::divide(
      ops::reduce(ops::where(counted, x, ops::zeros(x.dtype(), {})), Reducer::Sum, space, keep),
      ops::reduce(ops::cast(counted, x.dtype()), Reducer::Sum, space, keep));
}

/// Cell i of n covers [floor(i * size / n), ceil((i + 1) * size / n)).
Value pool_axis_to(const Value& x, int axis, int64_t cells, bool average) {
  Dims shape = x.shape();
  shape[axis] = cells;
  const Axes at = ir::axes_for(shape);
  const Expr& size = x.dim(axis);
  const Expr start = at[axis] * size / cells, count = ir::ceil_div((at[axis] + 1) * size, cells) - start;
  const Axis tap(ir::ceil_div(size, cells) + 1);
  Dims source = ir::position(at);
  source[axis] = start + tap;
  const Expr term = average ? ir::select(tap < count, x.at(source) / ir::cast(x.dtype(), count), 0.0)
                            : ir::select(tap < count, x.at(source), ir::lowest(x.dtype()));
  return ir::compute(at, {average ? Reducer::Sum : Reducer::Max, {tap}, term});
}

template <bool Average>
Outputs adaptive_pool(Call& call) {
  const int rank = spatial_rank(call);
  const std::vector<int64_t> cells = call["output_size"].sizes(rank);
  return with_channels_last(call, call.input(), rank, [&](Value x) {
    for (int axis = 0; axis < rank; ++axis) x = pool_axis_to(x, axis + 1, cells[axis], Average);
    return x;
  });
}

}  // namespace

void add_pooling(Kinds& kinds) {
  kinds.add_ranks({"MaxPooling#D", pool<false>});
  kinds.add_ranks({"AveragePooling#D", pool<true>});
  kinds.add_ranks({"GlobalMaxPooling#D", global_pool<false>});
  kinds.add_ranks({"GlobalAveragePooling#D", global_pool<true>});
  kinds.add_ranks({"AdaptiveMaxPooling#D", adaptive_pool<false>});
  kinds.add_ranks({"AdaptiveAveragePooling#D", adaptive_pool<true>});
  kinds.add_operation("MaxPool", "inputs", pool<false>);
  kinds.add_operation("AveragePool", "inputs", pool<true>);
  kinds.add_operation("AdaptiveMaxPool", "inputs", adaptive_pool<false>);
  kinds.add_operation("AdaptiveAveragePool", "inputs", adaptive_pool<true>);
}

}  // namespace gingham::frontend::layers
