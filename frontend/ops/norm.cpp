#include "frontend/ops/norm.h"

#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

Value mean_square(const Value& x, const std::vector<int>& axes) { return mean(multiply(x, x), axes, true); }

Value deviation(const Value& variance, double epsilon) {
  return map(variance, [&](const Expr& e) { return sqrt(e + epsilon); });
}

/// A parameter in the type of `x`, whose shape it must not widen.
Value parameter_for(const Value& x, const Value& parameter, std::string_view what) {
  if (!same_shape(broadcast_shapes(x.shape(), parameter.shape()), x.shape())) {
    fail("the {} has the shape {}, which does not fit the input's {}", what, describe(parameter.shape()),
         describe(x.shape()));
  }
  return cast(parameter, x.dtype());
}

}  // namespace

Moments moments(const Value& x, const std::vector<int>& axes) {
  require_float(x, "the input");
  const Value centre = mean(widen(x), axes, true);
  return {centre, mean_square(subtract(widen(x), centre), axes)};
}

Value affine(const Value& x, const Value& scale, const Value& shift) {
  const Value scaled = scale ? multiply(x, parameter_for(x, scale, "scale")) : x;
  return shift ? add(scaled, parameter_for(x, shift, "shift")) : scaled;
}

Value batch_norm(const Value& x, const Moments& statistics, const Value& scale, const Value& shift,
                 double epsilon) {
  require_float(x, "the input");
  const Value wide = widen(x);
  const auto given = [&](const Value& parameter, double otherwise) {
    return parameter ? cast(parameter, wide.dtype()) : full(wide.dtype(), {}, otherwise);
  };
  const Value factor = divide(given(scale, 1), deviation(given(statistics.variance, 1), epsilon));
  const Value offset = subtract(given(shift, 0), multiply(given(statistics.mean, 0), factor));
  return cast(affine(wide, factor, offset), x.dtype());
}

Value layer_norm(const Value& x, const std::vector<int>& axes, const Value& scale, const Value& shift,
                 double epsilon) {
  const Moments statistics = moments(x, axes);
  const Value normal = divide(subtract(widen(x), statistics.mean), deviation(statistics.variance, epsilon));
  return cast(affine(normal, scale, shift), x.dtype());
}

Value rms_norm(const Value& x, const std::vector<int>& axes, const Value& scale, double epsilon) {
  require_float(x, "the input");
  const Value normal = divide(widen(x), deviation(mean_square(widen(x), axes), epsilon));
  return cast(affine(normal, scale, {}), x.dtype());
}

Value group_norm(const Value& x, int axis, const Expr& groups, const Value& scale, const Value& shift,
                 double epsilon) {
  axis = normalize_axis(axis, x.rank());
  if (!ir::holds((groups > 0) & eq(x.dim(axis) % groups, 0))) {
    fail("{} channels do not split into {} groups", ir::size_hint(x.dim(axis)), ir::size_hint(groups));
  }
  Dims shape = x.shape();
  shape[axis] = x.dim(axis) / groups;
  shape.insert(shape.begin() + axis, groups);
  std::vector<int> axes = axis_range(1, x.rank() + 1);
  std::erase(axes, axis);
  const Value normal = layer_norm(reshape(widen(x), shape), axes, {}, {}, epsilon);
  return cast(affine(reshape(normal, x.shape()), scale, shift), x.dtype());
}

}  // namespace gingham::frontend::ops
