#include "frontend/ops/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "frontend/ops/shape.h"
#include "ir/transforms/fold.h"
#include "support/fail.h"
#include "support/limits.h"

// Signals and spectra here are (rows, parts, length). The parts are the real one, and the imaginary one if
// there is any. All transforms are forward ones.

namespace gingham::frontend::ops {
namespace {

using ir::holds;

/// A transform up to this length is one product with its matrix.
constexpr int64_t kLongestDirect = 128;
/// A longer one is split into factors of up to this size, where it has them.
constexpr double kRadix = 64;

Expr sine_of_turn(DType dtype, const Expr& part, const Expr& whole) {
  const Expr halves = part % whole * 2, rest = halves % whole;
  const Expr value = sin(ir::cast(dtype, min(rest, whole - rest)) / whole * std::numbers::pi);
  return select(halves < whole, value, -value);
}

/// The real or the imaginary part of exp(-2πi * turns / whole).
Expr root_of_unity(DType dtype, const Expr& part, const Expr& turns, const Expr& whole) {
  return select(eq(part, 0), cosine_of_turn(dtype, turns, whole), -sine_of_turn(dtype, turns, whole));
}

/// One part of a complex number, by an Index that is 0 or 1.
using Complex = std::function<Expr(const Expr&)>;

Expr product_part(const Expr& part, const Complex& a, const Complex& b) {
  return a(0) * b(part) + a(1) * select(eq(part, 0), -b(1), b(0));
}

/// The first `count` frequencies of the transforms of `radix` elements that lie `stride` apart, as
/// (rows, stride, 2, count).
Value strided_transforms(const Value& x, int64_t radix, int64_t stride, int64_t count) {
  const Axis row(x.dim(0)), offset(stride), from_part(x.dim(1)), column(count * 2);
  const Axis from(x.dim(2).as_integer() ? min(ir::ceil_div(x.dim(2), stride), radix) : radix);
  const Expr to_part = column / count, turns = from * (column % count);
  const Expr entry = root_of_unity(DType::Float64, (from_part + to_part) % 2, turns, radix);
  const Value matrix =
      tabulate(x.dtype(), {from_part, from, column}, select(from_part > to_part, -entry, entry));
  const Expr term = x(row, from_part, from * stride + offset) * matrix(from_part, from, column);
  return reshape(ir::compute({row, offset, column}, ir::sum({from_part, from}, term)),
                 {x.dim(0), stride, 2, count});
}

/// The factor of `length` that is nearest to an even share of it, or 0 if it has no small one.
int64_t choose_radix(int64_t length) {
  const double size = std::log2(length), share = size / std::ceil(size / std::log2(kRadix));
  int64_t best = 0;
  for (int64_t factor = 2; factor <= kLongestDirect; ++factor) {
    if (length % factor == 0 &&
        (best == 0 || std::abs(std::log2(factor) - share) <= std::abs(std::log2(best) - share)))
      best = factor;
  }
  return best;
}

/// n² mod `modulus` for n <= modulus <= `bound`, a few bits of one factor at a time so that 32 bits hold each
/// step.
Expr square_modulo(const Expr& n, const Expr& modulus, int64_t bound) {
  const auto width = static_cast<int>(std::bit_width(static_cast<uint64_t>(bound))), step = 30 - width;
  const Expr x = ir::cast(DType::Int32, n);
  Expr rest = Expr::integer(DType::Int32, 0);
  for (int shift = (width - 1) / step * step; shift >= 0; shift -= step)
    rest = (rest * (1 << step) + x * ((x >> shift) & ((1 << step) - 1))) % modulus;
  return ir::cast(DType::Index, rest);
}

Value transform(const Value& x, const Expr& length, const Expr& count);

/// Bluestein's algorithm writes a transform of any length as a convolution with a chirp, which transforms of
/// a power of two compute. So it also serves a length that changes between runs.
Value transform_by_chirp(const Value& x, const Expr& length, const Expr& count) {
  const bool fixed = length.as_integer().has_value();
  int64_t size = 2 * kLongestDirect;
  while (size < ir::size_hint(length + count) || !holds(length + count <= size)) {
    size *= fixed ? 2 : 4;
    table_shape({2, size});  // Refuses a length that is too long.
  }
  const Axis row(x.dim(0)), part(2), place(length), cyclic(size), frequency(count);
  const auto wave = [&](DType dtype) {
    return root_of_unity(dtype, part, square_modulo(place, length * 2, size * 2), length * 2);
  };
  const Value chirp = fixed ? tabulate(x.dtype(), {part, place}, wave(DType::Float64))
                            : ir::compute({part, place}, wave(x.dtype()));
  const auto line = [&](const Value& of, const Expr& which, const Expr& where) -> Complex {
    return [=](const Expr& i) { return of(which, i, where); };
  };
  const auto chirp_at = [&](const Expr& where) -> Complex {
    return [=](const Expr& i) { return chirp(i, where); };
  };
  const auto conjugate = [](const Complex& z) -> Complex {
    return [=](const Expr& i) { return select(eq(i, 0), z(i), -z(i)); };
  };
  const Value signal = transform(
      ir::compute({row, part, place}, product_part(part, line(x, row, place), chirp_at(place))), size, size);
  const Expr distance = select(cyclic < count, cyclic, size - cyclic);
  const Value filter =
      transform(ir::compute({Axis(1), part, cyclic}, conjugate(chirp_at(distance))(part)), size, size);
  // The inverse transform is the forward one between two conjugations.
  const Complex product = [&](const Expr& i) {
    return product_part(i, line(signal, row, cyclic), line(filter, 0, cyclic));
  };
  const Value convolved = transform(ir::compute({row, part, cyclic}, conjugate(product)(part)), size, count);
  return ir::compute(
      {row, part, frequency},
      product_part(part, conjugate(line(convolved, row, frequency)), chirp_at(frequency)) / size);
}

/// The first `count` frequencies, by Cooley and Tukey's splitting. `x` may be shorter than `length`.
Value transform(const Value& x, const Expr& length, const Expr& count) {
  const auto size = length.as_integer();
  if (size && *size <= kLongestDirect)
    return narrow(take(strided_transforms(x, *size, 1, count.as_integer().value_or(*size)), 1, 0), 2, 0,
                  count);
  const int64_t radix = size ? choose_radix(*size) : 0;
  if (radix == 0) return transform_by_chirp(x, length, count);

  const int64_t rest = *size / radix;
  const Axis row(x.dim(0)), offset(rest), part(2), low(radix), frequency(count);
  const Value twiddles =
      tabulate(x.dtype(), {offset, part, low}, root_of_unity(DType::Float64, part, offset * low, length));
  const Value first = strided_transforms(x, radix, rest, radix);
  const Value turned = ir::compute({row, offset, part, low},
                                   product_part(
                                       part, [&](const Expr& i) { return first(row, offset, i, low); },
                                       [&](const Expr& i) { return twiddles(offset, i, low); }));
  const Value second = transform(reshape(transpose(turned, {0, 3, 2, 1}), {x.dim(0) * radix, 2, rest}), rest,
                                 ir::ceil_div(count, radix));
  return ir::compute({row, part, frequency},
                     second(row * radix + frequency % radix, part, frequency / radix));
}

}  // namespace

Expr cosine_of_turn(DType dtype, const Expr& part, const Expr& whole) {
  return sine_of_turn(dtype, part % whole * 4 + whole, whole * 4);
}

Value tabulate(DType dtype, const Axes& axes, const Expr& element) {
  Tensor table = Tensor::uninitialized(dtype, table_shape(ir::fixed(ir::extents(axes))));
  ir::fold_into(ir::compute(axes, ir::cast(dtype, element)), dtype, 0, table.mutable_bytes());
  return ir::constant(std::move(table));
}

Value fourier(const Value& x, int axis, const Expr& length, const FourierOptions& options) {
  require_float(x, "the signal");
  axis = normalize_axis(axis, x.rank());
  if (axis == x.rank() - 1 || holds((x.dim(-1) < 1) | (x.dim(-1) > 2)))
    fail("the last axis must hold the real and imaginary parts");
  if (holds(length < 1)) fail("a transform cannot have the length {}", ir::size_hint(length));
  const bool inverse = options.inverse, to_real = inverse && options.one_sided;
  const Value moved = move_axis(widen(x), axis, -2);
  const Dims leading = part(moved.shape(), 0, x.rank() - 2);
  const Axis row(ir::product(leading)), from_part(ir::fixed(x.dim(-1))), to_part(to_real ? 1 : 2);
  const Axis from(min(x.dim(axis), to_real ? length / 2 + 1 : length));
  const Axis to(options.one_sided && !inverse ? length / 2 + 1 : length);
  const auto is_own_mirror = [&](const Expr& frequency) {
    return eq(frequency, 0) | eq(frequency * 2, length);
  };

  // The inverse transform is the forward one between two conjugations.
  Expr given = reshape(moved, {row.extent(), x.dim(axis), x.dim(-1)})(row, from, from_part);
  if (inverse) given = select(eq(from_part, 0), given, -given);
  // Half a spectrum also stands for its mirror image.
  if (to_real) given = select(is_own_mirror(from), select(eq(from_part, 0), given, 0.0), given * 2.0);
  Expr result = transform(ir::compute({row, from_part, from}, given), length, to.extent())(row, to_part, to);
  if (inverse) result = select(eq(to_part, 0), result, -result) / length;
  // These parts of a real signal's spectrum are exactly zero. Rounding errors would turn a phase of π into
  // -π.
  if (from_part.extent().is(1)) result = select(eq(to_part, 1) & is_own_mirror(to), 0.0, result);
  const Value y = ir::compute({row, to, to_part}, ir::cast(x.dtype(), result));
  return move_axis(reshape(y, leading + Dims{to.extent(), to_part.extent()}), -2, axis);
}

}  // namespace gingham::frontend::ops
