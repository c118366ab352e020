#include <algorithm>

#include "frontend/layers/activations.h"
#include "frontend/layers/catalog.h"
#include "frontend/layers/windows.h"

namespace gingham::frontend::layers {
namespace {

using Window = std::vector<int64_t>;
/// The layer before its bias, with channels last.
using Convolve = Value (*)(Call& call, const Value& x, const Window& window);

Value plain(Call& call, const Value& x, const Window& window) {
  const int groups = call["groups"].size(1);
  const Value kernel =
      call.weight("kernel", kernel_shape(window, x.dim(-1) / groups, call["filters"].size()));
  return ops::convolve(x, kernel, read_sliding(call, window), groups);
}

Value depthwise(Call& call, const Value& x, const Window& window) {
  const Dims shape = kernel_shape(window, x.dim(-1), call["depth_multiplier"].size(1));
  return ops::convolve_depthwise(x, call.weight("depthwise_kernel", shape), read_sliding(call, window));
}

Value separable(Call& call, const Value& x, const Window& window) {
  const Value y = depthwise(call, x, window);
  const Dims shape = kernel_shape(Window(window.size(), 1), y.dim(-1), call["filters"].size());
  return ops::convolve(y, call.weight("pointwise_kernel", shape), {});
}

/// Keras 1 saves the size of the output. Keras 3 did not save `output_padding` before 3.15, but the file may
/// tell the size that it led to.
std::optional<int64_t> recorded_size(Call& call, int axis) {
  Shape recorded = call["output_shape"] ? Shape{} : call.node().recorded_shape;
  for (const Setting& size : call["output_shape"].items()) recorded.push_back(size.integer(-1));
  if (call.layer()["output_padding"] || recorded.size() != call.spatial_rank() + 2) return std::nullopt;
  const int64_t size = recorded[axis + (channels_first(call) ? 2 : 1)];
  return size > 0 ? std::optional(size) : std::nullopt;
}

Value transposed(Call& call, const Value& x, const Window& window) {
  const int rank = call.spatial_rank();
  const bool same = call["padding"].choice({"valid", "same"}) == 1;
  const std::vector<int> extra = call["output_padding"].integers();
  if (extra.size() > 1 && extra.size() != rank) call["output_padding"].reject("one number for each axis");
  ops::Sliding sliding{call["strides"].sizes(rank, 1), call["dilation_rate"].sizes(rank, 1)};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = sliding.strides[axis], span = (window[axis] - 1) * sliding.dilations[axis] + 1;
    const Expr steps = (x.dim(axis + 1) - 1) * stride;
    // How far the output reaches beyond the start of the last window.
    int64_t tail = same ? stride : std::max(span, stride);
    if (!extra.empty()) tail = (same ? span % 2 : span) + extra[axis % extra.size()];
    // A nested model's input may be larger than when it was recorded; output padding is below the stride.
    if (const auto size = recorded_size(call, axis); size && steps.as_integer()) {
      const int64_t least = same ? span % 2 : span, recorded = *size - *steps.as_integer();
      if (recorded >= least && recorded < least + stride) tail = recorded;
    }
    const int64_t before = same ? std::max<int64_t>(span - tail, 0) / 2 : 0;
    sliding.before.emplace_back(before);
    sliding.after.emplace_back(span - tail - before);
  }
  return ops::convolve_transposed(
      x, call.weight("kernel", kernel_shape(window, call["filters"].size(), x.dim(-1))), sliding);
}

Kind convolution(std::string name, Convolve convolve, std::vector<Weight> (*weights)(const Layer&)) {
  const auto lower = [convolve](Call& call) {
    const int rank = call.spatial_rank();
    // Keras 2 saves `groups` for every convolution, but only the plain one heeds it.
    if (convolve != plain && call["groups"].size(1) != 1) call["groups"].reject("1");
    return activate(call, with_channels_last(call, call.input(), rank, [&](const Value& x) {
                      const Value y = convolve(call, x, call["kernel_size"].sizes(rank));
                      return ops::add_bias(y, call.weight("bias", {y.dim(-1)}));
                    }));
  };
  return {std::move(name), lower, weights, Masks::Dropped, "use_bias"};
}

std::vector<Weight> depthwise_weights(const Layer& layer) {
  std::vector<Weight> weights = kernel_and_bias(layer);
  weights[0].name = "depthwise_kernel";
  return weights;
}

std::vector<Weight> separable_weights(const Layer& layer) {
  std::vector<Weight> weights = depthwise_weights(layer);
  weights.insert(weights.begin() + 1, {"pointwise_kernel"});
  return weights;
}

/// A convolution with a kernel of its own at each place.
Outputs locally_connected(Call& call) {
  const int rank = call.spatial_rank(), filters = call["filters"].size();
  if (call["implementation"].integer(1) != 1) call["implementation"].reject("1");
  const Window window = call["kernel_size"].sizes(rank);
  // Keras 2 flattens a 1-D patch as if channels were last, whatever the format says.
  if (rank == 1 && channels_first(call)) call["data_format"].reject("'channels_last'");
  return activate(
      call, with_channels_last(call, call.input(), rank, [&](const Value& x) {
        const auto windows = ops::place_windows(ops::part(x.shape(), 1, x.rank() - 1), ir::to_dims(window),
                                                read_sliding(call, window));
        const Axis item(x.dim(0)), filter(filters), channel(x.dim(-1));
        Axes places, taps;
        Dims source{item};
        for (const ops::WindowAxis& axis : windows) {
          source.push_back(axis.source(places.emplace_back(axis.output), taps.emplace_back(axis.size)));
        }
        source.push_back(channel);
        taps.insert(channels_first(call) ? taps.begin() : taps.end(), channel);
        const auto flat = [](const Axes& axes) {
          return ir::flatten_index(ir::position(axes), ir::extents(axes));
        };
        Dims bias_shape = ir::extents(places);
        const Value kernel =
            call.weight("kernel", {ir::product(bias_shape), ir::product(ir::extents(taps)), filters});
        const Expr term = x.at(source) * kernel(flat(places), flat(taps), filter);
        const Value y = ir::compute(Axes{item} + places + Axes{filter}, ir::sum(taps, term));

        bias_shape.emplace_back(filters);
        const Value bias = call.weight("bias", bias_shape);
        if (!bias || !channels_first(call)) return bias ? ops::add(y, bias) : y;
        return ops::add(y,
                        ops::move_axis(ops::reshape(bias, {filters, bias_shape[0], bias_shape[1]}), 0, -1));
      }));
}

/// keras.ops and tf.nn convolutions, whose kernel is an argument.
template <bool Depthwise>
Outputs convolution_operation(Call& call) {
  const Value kernel = ops::cast(call["kernel"].tensor(), call.dtype());
  const int rank = call.input().rank() - 2;
  ops::require_rank(kernel, std::max(rank, 1) + 2, "the kernel");
  const ops::Sliding sliding = read_sliding(call, ir::fixed(ops::part(kernel.shape(), 0, kernel.rank() - 2)));
  return with_channels_last(call, call.input(), rank, [&](const Value& x) {
    if (Depthwise) return ops::convolve_depthwise(x, kernel, sliding);
    return ops::convolve(x, kernel, sliding, ir::fixed(x.dim(-1) / kernel.dim(-2)));
  });
}

}  // namespace

ops::Sliding read_sliding(Call& call, const std::vector<int64_t>& window) {
  const int rank = static_cast<int>(window.size());
  ops::Sliding sliding{call["strides"].sizes(rank, 1), call["dilation_rate"].sizes(rank, 1)};
  const int padding = call["padding"].choice({"valid", "same", "causal"});
  // Theano's "same" has a fixed padding at the start. The importer sets it.
  const Setting before = call["padding_before"];
  if (padding == 1 && !before) sliding.padding = ops::Padding::SameUpper;
  for (int axis = 0; (padding == 2 || before) && axis < rank; ++axis) {
    const int64_t reach = (window[axis] - 1) * sliding.dilations[axis];
    const int64_t first = before ? std::clamp<int64_t>(before.at(axis).integer(), 0, reach) : reach;
    sliding.before.emplace_back(first);
    sliding.after.emplace_back(reach - first);
  }
  return sliding;
}

Dims kernel_shape(const std::vector<int64_t>& window, const Expr& first, const Expr& second) {
  return ir::to_dims(window) + Dims{first, second};
}

void add_convolution(Kinds& kinds) {
  kinds.add_ranks(convolution("Conv#D", plain, kernel_and_bias));
  kinds.add_ranks(convolution("Conv#DTranspose", transposed, kernel_and_bias));
  for (const std::string rank : {"1D", "2D"}) {
    kinds.add(convolution("DepthwiseConv" + rank, depthwise, depthwise_weights));
    kinds.add(convolution("SeparableConv" + rank, separable, separable_weights));
    kinds.add({"LocallyConnected" + rank, locally_connected, kernel_and_bias, Masks::Dropped, "use_bias"});
  }
  kinds.add_operation("Conv", "inputs kernel", convolution_operation<false>);
  kinds.add_operation("DepthwiseConv", "inputs kernel", convolution_operation<true>);
}

}  // namespace gingham::frontend::layers
