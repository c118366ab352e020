#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"

// Integer weights are converted where they are read, so they stay at their small size.

namespace gingham::frontend::onnx {
namespace {

/// What integers stand for: (q - zero) * scale. The two are single numbers, or vectors along `axis`, or have
/// the rank of the tensor with one entry for each `block` elements along `axis`.
struct Quantization {
  Value scale, zero;
  int64_t axis = 1, block = 0;

  /// The entry of `parameter` for the element of `x` at `axes`; 0 if it is absent.
  Expr entry(const Value& parameter, const Value& x, const Axes& axes) const {
    if (!parameter) return 0;
    if (holds(eq(ir::product(parameter.shape()), 1))) return only_element(parameter);
    const int along = normalize_axis(axis, x.rank());
    Dims index = ir::position(axes), shape = x.shape();
    if (block > 0) {
      index[along] = index[along] / block;
      shape[along] = ir::ceil_div(shape[along], block);
    } else if (parameter.rank() == 1) {
      index = {index[along]};
      shape = {shape[along]};
    }
    if (!same_shape(broadcast_shapes(shape, parameter.shape()), shape)) {
      fail("a scale or zero point of the shape {} does not fit a tensor of {}", describe(parameter.shape()),
           describe(x.shape()));
    }
    return broadcast_at(parameter, index);
  }

  Value dequantize(const Value& x, DType dtype = DType::Float32) const {
    const Axes axes = ir::axes_for(x.shape());
    const Expr steps = real(x.at(ir::position(axes))) - real(entry(zero, x, axes));
    return ir::compute(axes, ir::cast(dtype, steps * real(entry(scale, x, axes))));
  }

  /// The type is the zero point's if there is one.
  Value quantize(const Value& x, DType dtype = DType::UInt8) const {
    if (zero) dtype = zero.dtype();
    if (is_float(dtype)) fail("cannot quantise to {}", name(dtype));
    const Axes axes = ir::axes_for(x.shape());
    const Expr steps = round_even(real(x.at(ir::position(axes))) / real(entry(scale, x, axes)));
    const Expr level =
        clamp(steps + real(entry(zero, x, axes)), real(ir::lowest(dtype)), real(ir::highest(dtype)));
    return ir::compute(axes, ir::cast(dtype, level));
  }

  /// q - zero as Int32, in which sums are exact.
  Value centre(const Value& x) const {
    const Axes axes = ir::axes_for(x.shape());
    return ir::compute(axes, ir::cast(DType::Int32, x.at(ir::position(axes))) -
                                 ir::cast(DType::Int32, entry(zero, x, axes)));
  }

  /// x * scale as Float32.
  Value rescale(const Value& x) const { return Quantization{scale, {}, axis}.dequantize(x); }
};

/// From the scale in an input and the zero point in the next.
Quantization pair_at(Call& c, int input, int64_t axis = 1) { return {c[input], c.optional(input + 1), axis}; }

Quantization linear_of(Call& c) {
  return {c[1], c.optional(2), c.integer("axis", 1), c.integer("block_size", 0)};
}

Value dequantized_at(Call& c, int input) { return pair_at(c, input + 1).dequantize(c[input]); }

/// The UInt8 quantisation that spans the elements of `x` and 0.
Quantization spanning(const Value& x) {
  const Value wide = cast(x, DType::Float32);
  const Expr low = min(reduce(wide, Reducer::Min, axis_range(0, x.rank()))(), 0.0);
  const Expr high = max(reduce(wide, Reducer::Max, axis_range(0, x.rank()))(), 0.0);
  const Value scale = ir::compute({}, select(eq(low, high), 1.0, (high - low) / 255.0));
  return {scale, ir::compute({}, ir::cast(DType::UInt8, round_even(clamp(-low / scale(), 0.0, 255.0))))};
}

Values dynamic_quantize(Call& c) {
  const Quantization found = spanning(c[0]);
  return {found.quantize(c[0]), found.scale, found.zero};
}

/// The product of two quantised matrices, as Float32. Parameters go by the rows of `a` and the columns of
/// `b`.
Value real_product(const Value& a, const Quantization& rows, const Value& b, const Quantization& columns) {
  return columns.rescale(rows.rescale(matmul(rows.centre(a), columns.centre(b))));
}

Value matmul_integer(Call& c) {
  return matmul(Quantization{{}, c.optional(2), -2}.centre(c[0]),
                Quantization{{}, c.optional(3), -1}.centre(c[1]));
}

Value linear_matmul(Call& c) {
  return pair_at(c, 6, -2).quantize(real_product(c[0], pair_at(c, 1, -2), c[3], pair_at(c, 4, -1)));
}

Value matmul_to_float(Call& c) {
  const Value y = real_product(c[0], {c[2], c.optional(4), -2}, c[1], {c[3], c.optional(5), -1});
  return cast(add_bias(y, c.optional(6)), c[2].dtype());
}

Value dynamic_matmul(Call& c) {
  return cast(add_bias(dynamic_product(c[0], c[1], c[2], c.optional(3)), c.optional(4)), c[0].dtype());
}

Values quantized_embedding(Call& c) {
  const auto weights = [&](int input) {
    return Quantization{c[input + 6], c[input + 11]}.dequantize(c[input]);
  };
  return embed_and_normalize(c, weights, {});
}

Results quantized_attention(Call& c) {
  const Value y = real_product(c[0], {c[3], c.optional(6), -2}, c[1], {c[4], c.optional(7), -1});
  return packed_attention(c, cast(add_bias(y, c[2]), c[2].dtype()), 5, 8, {});
}

Value quantized_gemm(Call& c) {
  const Value b = pair_at(c, 4, c.flag("transB") ? 0 : 1).centre(c[3]);
  const Value sums = transposed_product(c, pair_at(c, 1).centre(c[0]), b);
  const double alpha = c.real("alpha", 1);
  const Value y = map(pair_at(c, 4).rescale(pair_at(c, 1).rescale(c.has(6) ? add(sums, c[6]) : sums)),
                      [&](const Expr& e) { return e * alpha; });
  return c.has(7) ? pair_at(c, 7).quantize(y) : y;
}

Value conv_integer(Call& c) {
  return convolution(c, Quantization{{}, c.optional(2)}.centre(c[0]),
                     Quantization{{}, c.optional(3), 0}.centre(c[1]), {});
}

Value linear_conv(Call& c) {
  const Value sums = convolution(c, pair_at(c, 1).centre(c[0]), pair_at(c, 4, 0).centre(c[3]), c.optional(8));
  return pair_at(c, 6).quantize(pair_at(c, 4).rescale(pair_at(c, 1).rescale(sums)));
}

/// An operator on (x, scale, zero, scale, zero) that works on the real values.
Operator linear_unary(const std::function<Value(Call&, const Value&)>& function) {
  return [=](Call& c) { return pair_at(c, 3).quantize(function(c, dequantized_at(c, 0)), c[0].dtype()); };
}

Operator linear_pooling(const std::function<Value(Call&, const Value&)>& function) {
  return linear_unary([=](Call& c, const Value& x) {
    return c.flag("channels_last") ? to_channels_last(function(c, to_channels_first(x))) : function(c, x);
  });
}

Operator linear_binary(Value (*function)(const Value&, const Value&)) {
  return [=](Call& c) {
    return pair_at(c, 6).quantize(function(dequantized_at(c, 0), dequantized_at(c, 3)), c[0].dtype());
  };
}

Value linear_concat(Call& c) {
  Values parts;
  for (int input = 2; input < c.input_count(); input += 3) parts.push_back(dequantized_at(c, input));
  return pair_at(c, 0).quantize(concat(parts, c.axis(c[2].rank(), {})));
}

Value linear_where(Call& c) {
  return pair_at(c, 7).quantize(where(c[0], dequantized_at(c, 1), dequantized_at(c, 4)), c[1].dtype());
}

void require_bytes(const Value& codes) {
  if (codes.dtype() != DType::UInt8) fail("packed codes must be uint8, but are {}", name(codes.dtype()));
}

/// Bytes as the first `count` codes of `width` bits in them, along the last axis, the lowest bits first.
Value unpack_bytes(const Value& bytes, int64_t width, const Expr& count) {
  require_bytes(bytes);
  if (8 % width != 0) fail("codes of {} bits are not supported", width);
  if (holds(count * width > bytes.dim(-1) * 8))
    fail("the shape {} holds too few codes", describe(bytes.shape()));
  Axes axes = ir::axes_for(bytes.shape());
  axes.back() = Axis(count);
  Dims index = ir::position(axes);
  index.back() = axes.back() / (8 / width);
  const Expr code =
      (ir::cast(DType::Int32, bytes.at(index)) >> (axes.back() % (8 / width) * width)) & ((1 << width) - 1);
  // Only codes that have a type of just their width may be folded into a constant of their own.
  return ir::compute(axes, ir::cast(width == 8   ? DType::UInt8
                                    : width == 4 ? DType::UInt4
                                                 : DType::Int32,
                                    code));
}

/// Packed zero points, or the middle of the codes' range where there are none.
Value packed_zero(const Value& given, int64_t width, const Expr& count) {
  if (!given) return full(DType::UInt8, {}, int64_t{1} << (width - 1));
  return is_float(given.dtype()) ? given : unpack_bytes(given, width, count);
}

Value matmul_n_bits(Call& c) {
  const int64_t depth = c.count("K"), columns = c.count("N"), block = c.count("block_size"),
                width = c.count("bits", 4);
  c.ignore({"accuracy_level"});
  const auto rows = [&](const Value& x) { return x ? reshape(x, {columns, -1}) : x; };
  const Value codes = unpack_bytes(rows(c[1]), width, depth), scales = rows(c[2]);
  const Value zero = packed_zero(rows(c.optional(3)), width, scales.dim(1));
  // With `g_idx`, each row of the matrix names its block.
  const auto by_row = [&](const Value& x) {
    return x.rank() == 0 ? x : gather(x, narrow(c[4], 0, 0, depth), 1);
  };
  const Quantization blocks =
      c.has(4) ? Quantization{by_row(scales), by_row(zero)} : Quantization{scales, zero, 1, block};
  return add_bias(matmul(c[0], transpose(blocks.dequantize(codes, c[0].dtype()), {1, 0})), c.optional(5));
}

/// What the 4-bit codes of bitsandbytes stand for, as shares of their block's greatest magnitude.
Tensor bnb4_levels(int64_t kind) {
  if (kind == 0) {
    // FP4 has a sign bit, and then these twelfths.
    std::vector<float> levels{0, 0.0625, 8, 12, 4, 6, 2, 3};
    for (size_t i = 0; i < 8; ++i) levels.push_back(-(levels[i] /= 12));
    return {{16}, levels};
  }
  if (kind != 1) fail("the quant_type {} is not supported", kind);
  // NF4 has quantiles of the normal distribution.
  return {
      {16},
      std::vector<float>{-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
                         0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1}};
}

/// The blocks run through the whole N x K matrix, and the first code of a byte is its upper half.
Value matmul_bnb4(Call& c) {
  const Axis row{c.count("N")}, column{c.count("K")};
  const int64_t block = c.count("block_size");
  const Expr count = row.extent() * column.extent(), place = row * column.extent() + column;
  const Value bytes = reshape(c[1], {-1}), scales = reshape(c[2], {-1});
  require_bytes(bytes);
  require_shape(bytes, {ir::ceil_div(count, 2)}, "the codes");
  require_shape(scales, {ir::ceil_div(count, block)}, "the scales");
  c.ignore({"training_mode"});
  const Expr code = (ir::cast(DType::Int32, bytes(place / 2)) >> (4 - place % 2 * 4)) & 15;
  const Expr weight = ir::constant(bnb4_levels(c.integer("quant_type")))(code) * real(scales(place / block));
  const Value weights = ir::compute({row, column}, ir::cast(c[0].dtype(), weight));
  return matmul(c[0], c.flag("transB", true) ? transpose(weights, {1, 0}) : weights);
}

Value gather_quantized(Call& c) {
  const int64_t width = c.count("bits", 4);
  Value codes = c[0];
  Quantization blocks{c[2], c.optional(3), c.integer("quantize_axis", 1), c.count("block_size", 128)};
  if (codes.dtype() == DType::UInt8) {
    codes = unpack_bytes(codes, width, codes.dim(-1) * 8 / width);
    blocks.zero = packed_zero(blocks.zero, width, c[2].dim(-1));
  }
  return gather(blocks.dequantize(codes, c[2].dtype()), c[1], c.axis(codes.rank(), 0, "gather_axis"),
                Bounds::Checked);
}

Value quantize_linear(Call& c) { return linear_of(c).quantize(c[0], c.dtype("output_dtype", DType::UInt8)); }
Value dequantize_linear(Call& c) {
  return linear_of(c).dequantize(c[0], c.dtype("output_dtype", c[1].dtype()));
}

}  // namespace

Value dynamic_product(const Value& x, const Value& codes, const Value& scale, const Value& zero) {
  const Quantization rows = spanning(x);
  return real_product(rows.quantize(x), rows, codes, {scale, zero, -1});
}

Table quantized_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", linear_conv},
      {"QLinearMatMul", linear_matmul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.GatherBlockQuantized", gather_quantized},
      {"com.microsoft.MatMulBnb4", matmul_bnb4},
      {"com.microsoft.MatMulIntegerToFloat", matmul_to_float},
      {"com.microsoft.MatMulNBits", matmul_n_bits},
      {"com.microsoft.QAttention", quantized_attention},
      {"com.microsoft.QEmbedLayerNormalization", quantized_embedding},
      {"com.microsoft.QGemm", quantized_gemm},
      {"com.microsoft.QLinearAdd", linear_binary(add)},
      {"com.microsoft.QLinearAveragePool", linear_pooling(average_pooling)},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool",
       linear_pooling([](Call&, const Value& x) { return global_average(x); })},
      {"com.microsoft.QLinearLeakyRelu", linear_unary([](Call& c, const Value& x) {
         return map(x, [&](const Expr& e) { return leaky_relu(e, c.real("alpha", 0.01)); });
       })},
      {"com.microsoft.QLinearMul", linear_binary(multiply)},
      {"com.microsoft.QLinearSigmoid", linear_unary([](Call&, const Value& x) { return map(x, sigmoid); })},
      {"com.microsoft.QLinearSoftmax", linear_unary([](Call& c, const Value& x) {
         return softmax(x, softmax_axes(c, x.rank(), c.integer("opset")));
       })},
      {"com.microsoft.QLinearWhere", linear_where},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace gingham::frontend::onnx
