#include "frontend/ops/resize.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "frontend/ops/reduce.h"
#include "ir/reference.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

using ir::holds;

Expr real(const Expr& x) { return ir::cast(DType::Float32, x); }

struct Fraction {
  Expr numerator, denominator;
};

Fraction reduced(const Expr& numerator, const Expr& denominator) {
  const auto top = numerator.as_integer(), bottom = denominator.as_integer();
  if (top && bottom) return {*top / std::gcd(*top, *bottom), *bottom / std::gcd(*top, *bottom)};
  const int64_t whole = ir::size_hint(denominator) / std::max<int64_t>(ir::size_hint(numerator), 1);
  if (numerator * whole == denominator) return {1, whole};
  return {numerator, denominator};
}

/// Resizes one axis.
class Sampler {
 public:
  Sampler(const Expr& input, const ResizedAxis& axis, const Resizing& resizing)
      : input_(input), axis_(axis), resizing_(resizing) {}

  Expr nearest(const Expr& position) const {
    const Rounding rounding = resizing_.rounding;
    Expr index;
    if (const auto exact = exact_source(position)) {
      const auto& [n, d] = *exact;
      index = rounding == Rounding::Floor    ? n / d
              : rounding == Rounding::Ceil   ? ir::ceil_div(n, d)
              : rounding == Rounding::HalfUp ? (n * 2 + d) / (d * 2)
                                             : ir::ceil_div(n * 2 - d, d * 2);
    } else {
      const Expr x = source(position);
      index = ir::cast(DType::Index, rounding == Rounding::Floor    ? floor(x)
                                     : rounding == Rounding::Ceil   ? ceil(x)
                                     : rounding == Rounding::HalfUp ? floor(x + 0.5)
                                                                    : ceil(x - 0.5));
    }
    return clamp(index, 0, input_ - 1);
  }

  /// Whether the position has a source in the input. Only a crop can leave it.
  Expr covered(const Expr& position) const {
    if (resizing_.coordinates != Coordinates::CropAndResize) return true;
    return (source(position) >= 0) & (source(position) <= real(input_ - 1));
  }

  /// The input position of the first tap.
  Expr first_tap(const Expr& position) const {
    if (is_area()) return position * input_ / axis_.size;
    return split_source(position).first + 1 - dilated_size();
  }

  Expr taps() const { return is_area() ? ir::ceil_div(input_, axis_.size) + 1 : dilated_size() * 2; }

  Expr weight(const Expr& position, const Expr& tap) const { return table()(position, tap); }

  /// What a position's weights add up to.
  Expr total_weight(const Expr& position) const {
    if (is_area() || !(excludes() || resizing_.antialias)) return 1.0;
    return reduce(table(), Reducer::Sum, {1})(position);
  }

 private:
  Value table() const {
    const Axis position{axis_.size}, tap{taps()};
    return ir::compute({position, tap}, raw_weight(position, tap));
  }

  Expr raw_weight(const Expr& position, const Expr& tap) const {
    const Expr cell = first_tap(position) + tap;
    if (is_area()) {
      const Expr overlap =
          min((cell + 1) * axis_.size, (position + 1) * input_) - max(cell * axis_.size, position * input_);
      return real(max(overlap, 0)) / real(input_);
    }
    Expr fraction = split_source(position).second;
    if (const double steps = resizing_.position_steps; steps > 0)
      fraction = round_even(fraction * steps) / steps;
    const Expr distance = abs(real(tap + 1 - dilated_size()) - fraction);
    const Expr weight = filter(resizing_.antialias ? distance * min(scale(), 1.0) : distance);
    return excludes() ? select(ir::inside({cell}, {input_}), weight, 0.0) : weight;
  }

  bool excludes() const {
    return resizing_.exclude_outside || resizing_.interpolation > Interpolation::Cubic;
  }
  bool is_area() const { return resizing_.interpolation == Interpolation::Area; }
  Expr scale() const { return axis_.scale ? Expr(*axis_.scale) : real(axis_.size) / real(input_); }

  /// The source as a ratio of integers, where it is one that 32 bits hold. Ties then round alike on all
  /// devices.
  std::optional<Fraction> exact_source(const Expr& position) const {
    constexpr int64_t kSteps = 1024;
    Fraction step = reduced(input_, axis_.size);
    if (resizing_.coordinates == Coordinates::AlignCorners) {
      step = reduced(input_ - 1, max(axis_.size - 1, 1));
    } else if (axis_.scale) {
      const double steps = *axis_.scale * kSteps;
      if (steps != std::floor(steps) || steps > 1e9) return {};
      step = reduced(kSteps, static_cast<int64_t>(steps));
    }
    const bool whole = !axis_.scale || holds(eq(axis_.size * step.numerator, input_ * step.denominator));
    const auto& [n, d] = step;
    if (!n.is(1) && !holds(axis_.size * n < (1 << 28))) return {};
    const Fraction centred{(position * 2 + 1) * n - d, d * 2};
    switch (resizing_.coordinates) {
      case Coordinates::HalfPixel: return centred;
      case Coordinates::HalfPixelSymmetric: return whole ? std::optional(centred) : std::nullopt;
      case Coordinates::PytorchHalfPixel: return holds(axis_.size > 1) ? centred : Fraction{0, 1};
      case Coordinates::AlignCorners:
      case Coordinates::Asymmetric: return Fraction{position * n, d};
      case Coordinates::HalfPixelForNearest: return Fraction{(position * 2 + 1) * n, d * 2};
      case Coordinates::CropAndResize: break;
    }
    return {};
  }

  Expr source(const Expr& position) const {
    const Expr x = real(position), last = real(input_ - 1);
    // The output's size before it was rounded to whole cells.
    const Expr length = axis_.scale ? scale() * real(input_) : real(axis_.size);
    const Expr centred = (x + 0.5) / scale() - 0.5;
    switch (resizing_.coordinates) {
      case Coordinates::HalfPixel: return centred;
      case Coordinates::HalfPixelSymmetric:
        return centred + real(input_) * 0.5 * (1.0 - real(axis_.size) / length);
      case Coordinates::PytorchHalfPixel: return select(axis_.size > 1, centred, 0.0);
      case Coordinates::AlignCorners: return select(axis_.size > 1, x * last / real(axis_.size - 1), 0.0);
      case Coordinates::Asymmetric: return x / scale();
      case Coordinates::HalfPixelForNearest: return (x + 0.5) / scale();
      case Coordinates::CropAndResize: break;
    }
    const Expr share = select(axis_.size > 1, x / real(axis_.size - 1), 0.5);
    return (share * (axis_.end - axis_.start) + axis_.start) * last;
  }

  /// The source's whole part, as an Index, and its fraction.
  std::pair<Expr, Expr> split_source(const Expr& position) const {
    if (const auto exact = exact_source(position)) {
      const auto& [n, d] = *exact;
      return {n / d, real(n % d) / real(d)};
    }
    // Two evaluations of a float may fall on either side of a whole number, so the cells are decided once,
    // here.
    if (!cells_) {
      constexpr int64_t kExactInFloat = 1 << 24;
      if (holds(axis_.size > kExactInFloat))
        fail("an axis may be resized by this ratio to at most 2^24 elements, not {}",
             ir::size_hint(axis_.size));
      ResizedAxis axis = axis_;
      axis.size = ir::fixed(axis.size);
      const Axis each{axis.size};
      const Expr cell =
          ir::cast(DType::Index, floor(Sampler(ir::fixed(input_), axis, resizing_).source(each)));
      cells_ = ir::constant(ir::evaluate({{}, {ir::compute({each}, ir::cast(DType::Int32, cell))}}, {})[0]);
    }
    return {ir::cast(DType::Index, cells_(position)), source(position) - real(cells_(position))};
  }

  /// How many taps lie on each side.
  Expr dilated_size() const {
    const Interpolation kind = resizing_.interpolation;
    const int radius = kind == Interpolation::Linear     ? 1
                       : kind == Interpolation::Lanczos3 ? 3
                       : kind == Interpolation::Lanczos5 ? 5
                                                         : 2;
    if (!resizing_.antialias) return radius;
    if (axis_.scale) return static_cast<int64_t>(std::ceil(radius / std::min(*axis_.scale, 1.0)));
    return max(ir::ceil_div(input_ * radius, axis_.size), radius);
  }

  Expr filter(const Expr& x) const {
    const auto lanczos = [&](double radius) {
      const Expr angle = x * std::numbers::pi;
      const Expr wave = radius * sin(angle) * sin(angle / radius) / (angle * angle);
      return select(x <= 1e-3, 1.0, select(x > radius, 0.0, wave));
    };
    switch (resizing_.interpolation) {
      case Interpolation::Cubic: return cubic_weight(x, resizing_.cubic_coefficient);
      case Interpolation::Lanczos3: return lanczos(3);
      case Interpolation::Lanczos5: return lanczos(5);
      case Interpolation::Gaussian: return select(x < 1.5, exp(x * x * -2.0), 0.0);
      case Interpolation::MitchellCubic:
        return select(x < 1, (x * (7.0 / 6) - 2.0) * x * x + 8.0 / 9,
                      select(x < 2, ((x * (-7.0 / 18) + 2.0) * x - 10.0 / 3) * x + 16.0 / 9, 0.0));
      default: return max(1.0 - x, 0.0);
    }
  }

  Expr input_;
  const ResizedAxis& axis_;
  const Resizing& resizing_;
  mutable Value cells_;
};

Value resize_axis(const Value& x, const ResizedAxis& target, const Resizing& resizing) {
  const int axis = normalize_axis(target.axis, x.rank());
  const Sampler sampler(x.dim(axis), target, resizing);
  Axes axes = ir::axes_for(x.shape());
  const Axis position = axes[axis] = Axis(target.size);
  const auto read = [&](const Expr& cell) {
    Dims index = ir::position(axes);
    index[axis] = cell;
    return x.at(index);
  };
  if (resizing.interpolation == Interpolation::Nearest)
    return ir::compute(axes, read(sampler.nearest(position)));

  const auto term = [&](const Expr& tap) {
    return read(clamp(sampler.first_tap(position) + tap, 0, x.dim(axis) - 1)) *
           ir::cast(x.dtype(), sampler.weight(position, tap));
  };
  Expr total = term(0);
  // A few taps are written out, so that the result fuses like any pointwise one.
  if (const auto taps = sampler.taps().as_integer(); taps && *taps <= 4) {
    for (int64_t tap = 1; tap < *taps; ++tap) total = total + term(tap);
  } else {
    const Axis tap{sampler.taps()};
    total = ir::compute(axes, ir::sum({tap}, term(tap))).at(ir::position(axes));
  }
  return ir::compute(axes, total / ir::cast(x.dtype(), sampler.total_weight(position)));
}

bool is_identity(const Value& x, const ResizedAxis& axis, const Resizing& resizing) {
  const bool smooths = resizing.interpolation == Interpolation::Gaussian ||
                       resizing.interpolation == Interpolation::MitchellCubic;
  return !smooths && axis.scale.value_or(1) == 1 && axis.start == 0 && axis.end == 1 &&
         holds(eq(axis.size, x.dim(axis.axis)));
}

}  // namespace

Expr cubic_weight(const Expr& distance, double a) {
  const Expr x = abs(distance);
  const Expr near = (x * (a + 2) - (a + 3)) * x * x + 1.0;
  const Expr far = (((x - 5.0) * x + 8.0) * x - 4.0) * a;
  return select(x <= 1, near, select(x < 2, far, number(x, 0)));
}

Value resize(const Value& x, const std::vector<ResizedAxis>& axes, const Resizing& resizing) {
  const bool rounds = !is_float(x.dtype()) && resizing.interpolation != Interpolation::Nearest;
  Value result = rounds ? cast(x, DType::Float32) : widen(x);
  for (const ResizedAxis& axis : axes) {
    if (is_identity(x, axis, resizing)) continue;
    if (holds((axis.size < 1) | (x.dim(axis.axis) < 1)) || !(axis.scale.value_or(1) > 0)) {
      fail("cannot resize axis {} of the shape {} to {} elements", axis.axis, describe(x.shape()),
           ir::size_hint(axis.size));
    }
    result = resize_axis(result, axis, resizing);
  }
  const Axes all = ir::axes_for(result.shape());
  Expr element = result.at(ir::position(all));
  for (const ResizedAxis& axis : axes) {
    const Expr covered =
        Sampler(x.dim(axis.axis), axis, resizing).covered(all[normalize_axis(axis.axis, x.rank())]);
    element = select(covered, element, number(element, resizing.extrapolation));
  }
  if (rounds) element = clamp(round_even(element), real(ir::lowest(x.dtype())), real(ir::highest(x.dtype())));
  return ir::compute(all, ir::cast(x.dtype(), element));
}

}  // namespace gingham::frontend::ops
