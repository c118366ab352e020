#include <algorithm>
#include <bit>

#include "frontend/onnx/operators/shared.h"
#include "frontend/onnx/operators/table.h"

// Operators that work on the bits of their elements.

namespace gingham::frontend::onnx {
namespace {

Value bit_cast(Call& c) {
  const Value x = c[0];
  const DType to = c.dtype("to");
  if (bits(to) != bits(x.dtype())) fail("{} and {} have different widths", name(x.dtype()), name(to));
  if (to == x.dtype() || (!is_float(to) && !is_float(x.dtype()))) return cast(x, to);
  if (bits(to) == 32) return map(x, [&](const Expr& e) { return ir::bitcast(to, e); });
  // A device may hold the other floats in another form than their own.
  const auto reinterpret = [to](std::span<const Tensor> inputs) {
    Tensor result(to, inputs[0].shape());
    std::ranges::copy(inputs[0].bytes(), result.mutable_bytes().begin());
    return std::vector{result};
  };
  return ir::host("BitCast", reinterpret, {x}, {{to, x.shape()}})[0];
}

/// Groups of `size` digits in base `radix`, each a number of `width` bits.
struct Grouping {
  int64_t radix = 2, size = 1, width = 1;
  DType number_type = DType::Int32;
  /// The worth of each digit.
  Value powers;

  explicit Grouping(Call& c)
      : radix(c.has("bits") ? int64_t{1} << std::min<int64_t>(c.count("bits"), 9) : c.count("radix")),
        size(c.has("bits") ? 1 : c.count("group_size")) {
    if (radix < 2 || radix > 256) fail("a code must have from 2 to 256 values");
    std::vector<int64_t> worths;
    int64_t worth = 1;
    while (std::ssize(worths) < size) {
      worths.push_back(worth);
      if (__builtin_mul_overflow(worth, radix, &worth)) fail("a group does not fit in 63 bits");
    }
    width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(worth - 1)));
    if (width > 31) number_type = DType::Int64;
    powers = cast(ir::constant(Tensor({size}, worths)), number_type);
  }
};

/// `count` numbers along the last axis, each the sum of `parts` terms. `term` gets the position of the other
/// axes, and the place of the term among all of its row.
Value assemble(const Value& x, const Expr& count, int64_t parts,
               const std::function<Expr(const Dims& row, const Expr& place, const Axis& part)>& term) {
  Axes axes = ir::axes_for(x.shape());
  axes.back() = Axis(count);
  const Axis each{parts};
  return ir::compute(axes, ir::sum({each}, term(part(ir::position(axes), 0, x.rank() - 1),
                                                axes.back() * parts + each, each)));
}

/// Reads the last axis as a stream of `from` bits in each element, and cuts it into `count` numbers of `to`
/// bits.
Value regroup_bits(const Value& x, int64_t from, int64_t to, const Expr& count, DType dtype) {
  return assemble(x, count, to, [&](const Dims& row, const Expr& place, const Axis& bit) {
    return ir::cast(dtype, (x.at(row + Dims{place / from}) >> (place % from)) & 1) << bit;
  });
}

Value pack(Call& c) {
  const int axis = c.axis(c[0].rank(), -1);
  const Value codes = move_axis(c[0], axis, -1);
  const Grouping groups(c);
  const DType word = c.dtype("output_type", DType::UInt8);
  const Value numbers =
      assemble(codes, ir::ceil_div(codes.dim(-1), groups.size), groups.size,
               [&](const Dims& row, const Expr& place, const Axis& digit) {
                 return ir::cast(groups.number_type, codes.at(row + Dims{place})) * groups.powers(digit);
               });
  const Expr words = ir::ceil_div(numbers.dim(-1) * groups.width, bits(word));
  return move_axis(cast(regroup_bits(numbers, groups.width, bits(word), words, DType::UInt32), word), -1,
                   axis);
}

Value unpack(Call& c) {
  const int axis = c.axis(c[0].rank(), -1);
  const Value words = cast(move_axis(c[0], axis, -1), DType::UInt32);
  const Grouping groups(c);
  const Expr count = c.size(1);
  const Value numbers = regroup_bits(words, bits(c[0].dtype()), groups.width,
                                     ir::ceil_div(count, groups.size), groups.number_type);
  const Value codes = assemble(numbers, count, 1, [&](const Dims& row, const Expr& place, const Axis&) {
    return numbers.at(row + Dims{place / groups.size}) / groups.powers(place % groups.size) % groups.radix;
  });
  return move_axis(cast(codes, DType::UInt8), -1, axis);
}

/// The Float32 that a Float16 with these bits, in an Int32, stands for.
Expr decode_half(const Expr& pattern) {
  const Expr magnitude = pattern & 0x7FFF;
  const Expr exponent_shift = select(magnitude >= 0x7C00, 224 << 23, 112 << 23);
  const Expr value = select(magnitude < 0x400, real(magnitude) * 0x1p-24,
                            ir::bitcast(DType::Float32, (magnitude << 13) + exponent_shift));
  return select(pattern >= 0x8000, -value, value);
}

/// A block of 32 elements holds a Float16 scale, perhaps a Float16 minimum, perhaps 32 fifth bits, and the
/// codes.
Value dequantize_packed(Call& c) {
  if (!c.has("format")) fail("the attribute 'format' is missing");
  const auto [width, has_minimum] = c.choice<std::pair<int, bool>>("format", {{"gguf:q4_0", {4, false}},
                                                                              {"gguf:q4_1", {4, true}},
                                                                              {"gguf:q5_0", {5, false}},
                                                                              {"gguf:q5_1", {5, true}},
                                                                              {"gguf:q8_0", {8, false}}});
  const Dims shape = ir::to_dims(c.integers("shape"));
  const int header = has_minimum ? 4 : 2, stride = header + 4 * width;
  const Axis block{ir::product(shape) / 32}, i{32};
  require_shape(c[0], {block.extent() * stride}, "the packed data");
  const auto byte = [&](const Expr& offset) { return ir::cast(DType::Int32, c[0](block * stride + offset)); };
  const auto half = [&](int offset) { return decode_half(byte(offset) + byte(offset + 1) * 256); };
  Expr code = width == 8 ? byte(header + i) ^ 128 : (byte(stride - 16 + i % 16) >> (i / 16 * 4)) & 15;
  if (width == 5) code = code + ((byte(header + i / 8) >> (i % 8)) & 1) * 16;
  const Expr value = has_minimum ? real(code) * half(0) + half(2) : real(code - (1 << (width - 1))) * half(0);
  return cast(reshape(ir::compute({block, i}, value), shape), c.dtype("output_dtype", DType::Float32));
}

}  // namespace

Table packing_operators() {
  return {{"BitCast", bit_cast}, {"DequantizePacked", dequantize_packed}, {"Pack", pack}, {"Unpack", unpack}};
}

}  // namespace gingham::frontend::onnx
