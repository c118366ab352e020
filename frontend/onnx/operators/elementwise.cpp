#include "frontend/onnx/operators/shared.h"
#include "support/text.h"

namespace gingham::frontend::onnx {
namespace {

using Binary = std::function<Expr(const Expr&, const Expr&)>;

Operator unary(const Activation& function) {
  return [=](Call& c) { return map(c[0], function); };
}

/// 16-bit floats are widened for the steps of a formula, and rounded once.
Value apply_real(const Value& x, const Activation& function) {
  require_float(x, "the input");
  return cast(map(widen(x), function), x.dtype());
}

Operator real_unary(const Activation& function) {
  return [=](Call& c) { return apply_real(c[0], function); };
}

Operator binary(const Binary& function) {
  return [=](Call& c) {
    // Before opset 7, an attribute says where the second operand's axes begin.
    if (!c.has("axis")) return zip(c[0], c[1], function);
    const int first = c.axis(c[0].rank(), {});
    return zip(c[0], along(c[1], axis_range(first, first + c[1].rank()), c[0].rank()), function);
  };
}

Value fold_inputs(Call& c, const Binary& function) {
  Value result = c[0];
  for (int i = 1; i < c.input_count(); ++i) result = zip(result, c[i], function);
  return result;
}

Value activate(Call& c) {
  return apply_real(c[0], activation_named(c.node().kind, [&](const char* name, double otherwise) {
                      return c.real(name, otherwise);
                    }));
}

Activation gelu_of(Call& c) { return c.word("approximate", {"none", "tanh"}) == "none" ? gelu : gelu_tanh; }

Activation swish_of(double alpha) {
  return [=](const Expr& x) { return x * sigmoid(x * alpha); };
}

Value gated(const Value& gate, const Value& linear, const Activation& function) {
  require_shape(linear, gate.shape(), "the second input");
  return cast(multiply(apply_real(widen(gate), function), widen(linear)), gate.dtype());
}

Value clip(Call& c) {
  const auto bound = [&](int input, const char* name, const Expr& otherwise) {
    if (c.has(name)) return Expr::real(c[0].dtype(), c.real(name));
    return c.has(input) ? ir::cast(c[0].dtype(), c.scalar(input)) : otherwise;
  };
  const Expr low = bound(1, "min", ir::lowest(c[0].dtype())),
             high = bound(2, "max", ir::highest(c[0].dtype()));
  return map(c[0], [&](const Expr& x) { return clamp(x, low, high); });
}

Value bit_shift(Call& c) {
  const bool left = c.word("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return zip(c[0], c[1], [&](const Expr& x, const Expr& count) {
    const Expr fits = (count >= 0) & (count < bits(x.type()));
    const Expr amount = select(fits, count, number(x, bits(x.type()) - 1));
    if (!left && is_signed(x.type())) return x >> amount;
    return select(fits, left ? x << amount : x >> amount, number(x, 0));
  });
}

Value is_infinite(Call& c) {
  const bool negative = c.flag("detect_negative", true), positive = c.flag("detect_positive", true);
  return map(c[0], [&](const Expr& x) { return is_inf(x) & select(x < 0, negative, positive); });
}

Value prelu(Call& c) {
  const Value slope = c.opset() < 7 && c[1].rank() == 1 ? along(c[1], {1}, c[0].rank()) : c[1];
  return zip(c[0], slope, leaky_relu);
}

Value shrink(Call& c) {
  const double bias = c.real("bias", 0), limit = c.real("lambd", 0.5);
  const Value wide = is_float(c[0].dtype()) ? c[0] : cast(c[0], DType::Float32);
  const auto shrunk = [&](const Expr& x) {
    return select(x < -limit, x + bias, select(x > limit, x - bias, 0.0));
  };
  return cast(map(wide, shrunk), c[0].dtype());
}

Value scale(Call& c) {
  return apply_real(c[0], [factor = c.real("scale", 1)](const Expr& x) { return x * factor; });
}

Value scale_image(Call& c) {
  const std::vector<float> bias = c.reals("bias");
  if (bias.empty()) return scale(c);
  if (!holds(eq(c[0].dim(1), std::ssize(bias))))
    fail("there are {} biases for {} channels", bias.size(), ir::size_hint(c[0].dim(1)));
  return add_bias(scale(c), cast(ir::constant(Tensor({std::ssize(bias)}, bias)), c[0].dtype()), 1);
}

Value modulo(Call& c) {
  require_same_type(c[0], c[1]);
  return cast(zip(widen(c[0]), widen(c[1]), c.flag("fmod") ? truncated_mod : floored_mod), c[0].dtype());
}

Value bias_split_gelu(Call& c) {
  const Values halves = split_evenly(add_bias(c[0], c[1]), -1, 2);
  return gated(halves[1], halves[0], gelu);
}

}  // namespace

Activation activation_named(std::string_view name,
                            const std::function<double(const char*, double)>& parameter) {
  const std::string key = lower_case(name);
  if (key == "relu") return relu;
  if (key == "tanh") return ir::tanh;
  if (key == "sigmoid") return sigmoid;
  if (key == "softsign") return softsign;
  if (key == "softplus") return softplus;
  const auto with_alpha = [&](double otherwise, Expr (*function)(const Expr&, double)) -> Activation {
    return [function, alpha = parameter("alpha", otherwise)](const Expr& x) { return function(x, alpha); };
  };
  if (key == "elu") return with_alpha(1, elu);
  if (key == "celu") return with_alpha(1, celu);
  if (key == "leakyrelu") return with_alpha(0.01, [](const Expr& x, double a) { return leaky_relu(x, a); });
  if (key == "thresholdedrelu")
    return with_alpha(1, [](const Expr& x, double a) { return select(x > a, x, 0.0); });
  const auto with_pair = [&](double first, const char* other, double second,
                             Expr (*function)(const Expr&, double, double)) -> Activation {
    const double a = parameter("alpha", first), b = parameter(other, second);
    return [=](const Expr& x) { return function(x, a, b); };
  };
  if (key == "selu") return with_pair(1.67326319217681884765625, "gamma", 1.05070102214813232421875, selu);
  if (key == "hardsigmoid") return with_pair(0.2, "beta", 0.5, hard_sigmoid);
  if (key == "affine")
    return with_pair(1, "beta", 0, [](const Expr& x, double a, double b) { return x * a + b; });
  if (key == "scaledtanh") {
    return with_pair(1, "beta", 1, [](const Expr& x, double a, double b) { return tanh(x * b) * a; });
  }
  if (key == "parametricsoftplus")
    return with_pair(1, "beta", 1, [](const Expr& x, double a, double b) { return softplus(x * b) * a; });
  if (key == "clip") {
    return with_pair(0, "beta", 0, [](const Expr& x, double a, double b) { return clamp(x, a, b); });
  }
  fail("the activation '{}' is not supported", name);
}

Table elementwise_operators() {
  return {
      {"Abs", unary(ir::abs)},
      {"Acos", real_unary(acos)},
      {"Acosh", real_unary(acosh)},
      {"Add", binary(std::plus<>())},
      {"Affine", activate},
      {"And", binary(std::bit_and<>())},
      {"Asin", real_unary(asin)},
      {"Asinh", real_unary(asinh)},
      {"Atan", real_unary(ir::atan)},
      {"Atanh", real_unary(atanh)},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary(std::bit_and<>())},
      {"BitwiseNot", unary(std::bit_not<>())},
      {"BitwiseOr", binary(std::bit_or<>())},
      {"BitwiseXor", binary(std::bit_xor<>())},
      {"Cast", [](Call& c) { return cast(c[0], c.dtype("to")); }},
      {"CastLike", [](Call& c) { return cast(c[0], c[1].dtype()); }},
      {"Ceil", unary(ir::ceil)},
      {"Celu", activate},
      {"Clip", clip},
      {"Cos", real_unary(ir::cos)},
      {"Cosh", real_unary(cosh)},
      {"Div", binary(truncated_div)},
      {"Elu", activate},
      {"Equal", binary(ir::eq)},
      {"Erf", real_unary(ir::erf)},
      {"Exp", real_unary(ir::exp)},
      {"Expm1", real_unary(expm1)},
      {"Floor", unary(ir::floor)},
      {"GeGLU", [](Call& c) { return gated(c[0], c[1], gelu_of(c)); }},
      {"Gelu", [](Call& c) { return apply_real(c[0], gelu_of(c)); }},
      {"Greater", binary(std::greater<>())},
      {"GreaterOrEqual", binary(std::greater_equal<>())},
      {"HardSigmoid", activate},
      {"HardSwish", real_unary(hard_swish)},
      {"ImageScaler", scale_image},
      {"IsInf", is_infinite},
      {"IsNaN", unary(ir::is_nan)},
      {"LeakyRelu", activate},
      {"Less", binary(std::less<>())},
      {"LessOrEqual", binary(std::less_equal<>())},
      {"Log", real_unary(ir::log)},
      {"Log1p", real_unary(log1p)},
      {"Max", [](Call& c) { return fold_inputs(c, ir::max); }},
      {"Mean",
       [](Call& c) {
         return map(fold_inputs(c, std::plus<>()), [&](const Expr& x) { return x / c.input_count(); });
       }},
      {"Min", [](Call& c) { return fold_inputs(c, ir::min); }},
      {"Mish", real_unary(mish)},
      {"Mod", modulo},
      {"Mul", binary(std::multiplies<>())},
      {"Neg", unary(std::negate<>())},
      {"Not", unary(std::bit_not<>())},
      {"Or", binary(std::bit_or<>())},
      {"PRelu", prelu},
      {"ParametricSoftplus", activate},
      {"Pow",
       [](Call& c) {
         return elementwise({c[0], c[1]}, [](const std::vector<Expr>& x) { return power(x[0], x[1]); });
       }},
      {"Reciprocal", real_unary([](const Expr& x) { return 1.0 / x; })},
      {"Relu", unary(relu)},
      {"Round", unary(ir::round_even)},
      {"Scale", scale},
      {"ScaledTanh", activate},
      {"Selu", activate},
      {"Shrink", shrink},
      {"Sigmoid", real_unary(sigmoid)},
      {"Sign", unary(sign)},
      {"Sin", real_unary(ir::sin)},
      {"Sinh", real_unary(sinh)},
      {"Softplus", real_unary(softplus)},
      {"Softsign", real_unary(softsign)},
      {"Sqrt", real_unary(ir::sqrt)},
      {"Sub", binary(std::minus<>())},
      {"Sum", [](Call& c) { return fold_inputs(c, std::plus<>()); }},
      {"SwiGLU", [](Call& c) { return gated(c[0], c[1], swish_of(c.real("alpha", 1))); }},
      {"Swish", [](Call& c) { return apply_real(c[0], swish_of(c.real("alpha", 1))); }},
      {"Tan", real_unary(tan)},
      {"Tanh", real_unary(ir::tanh)},
      {"ThresholdedRelu", activate},
      {"Where", [](Call& c) { return where(c[0], c[1], c[2]); }},
      {"Xor", binary(std::bit_xor<>())},
      {"com.microsoft.BiasAdd", [](Call& c) { return add(add_bias(c[0], c[1]), c[2]); }},
      {"com.microsoft.BiasGelu", [](Call& c) { return apply_real(add_bias(c[0], c[1]), gelu); }},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"com.microsoft.FastGelu",
       [](Call& c) { return apply_real(add_bias(c[0], c.optional(1)), gelu_tanh); }},
      {"com.microsoft.Gelu", real_unary(gelu)},
      {"com.microsoft.QuickGelu", [](Call& c) { return apply_real(c[0], swish_of(c.real("alpha", 1.702))); }},
  };
}

}  // namespace gingham::frontend::onnx
