#pragma once

#include "frontend/onnx/operators/table.h"
#include "frontend/ops/window.h"

// Parts of operators that other families use too, such as the quantised and the fused ones.

namespace gingham::frontend::onnx {

inline Expr real(const Expr& x) { return ir::cast(DType::Float32, x); }
inline Expr index_of(const Expr& x) { return ir::cast(DType::Index, x); }

/// The activation that an operator of this name computes. `parameter` gives the value of "alpha", "beta" or
/// "gamma", from its default.
Activation activation_named(std::string_view name,
                            const std::function<double(const char*, double)>& parameter);

/// Reads strides, dilations, pads, auto_pad and ceil_mode.
Sliding sliding_of(Call& call);
/// The spatial sizes of a (batch, channels, space...) tensor.
Dims space_of(const Value& x);

// With the attributes of Conv, AveragePool, GlobalAveragePool, Gemm and Softmax.
Value convolution(Call& call, const Value& x, const Value& weights, const Value& bias);
Value average_pooling(Call& call, const Value& x);
Value global_average(const Value& x);
Value transposed_product(Call& call, const Value& a, const Value& b);
std::vector<int> softmax_axes(Call& call, int rank, int64_t opset);

/// x @ ((codes - zero) * scale), in integers after `x` is quantised over its own range. The scale and the
/// zero point, which may be absent, are single or go by columns.
Value dynamic_product(const Value& x, const Value& codes, const Value& scale, const Value& zero);

/// com.microsoft.EmbedLayerNormalization. `weights` gives the real values of inputs 2 to 6.
Values embed_and_normalize(Call& call, const std::function<Value(int)>& weights, const Value& position_ids);

/// com.microsoft.Attention from the projected input on. Its other inputs have these places.
Results packed_attention(Call& call, const Value& projected, int mask_input, int past_input,
                         const Value& bias);

}  // namespace gingham::frontend::onnx
