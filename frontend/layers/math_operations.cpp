// keras.ops functions that compute.

#include <numbers>

#include "frontend/layers/catalog.h"
#include "frontend/layers/promotion.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/norm.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::layers {
namespace {

using E = const Expr&;

/// What the operands are converted to first.
enum class Domain { Same, Float, Bool };

Value convert(const Value& x, Domain domain) {
  return domain == Domain::Float ? as_float(x) : domain == Domain::Bool ? ops::cast(x, DType::Bool) : x;
}

struct Unary {
  std::string_view names;
  Expr (*apply)(E);
  Domain domain = Domain::Float;
};

constexpr Unary kUnary[] = {
    {"Abs Absolute", ir::abs, Domain::Same},
    {"Negative", [](E x) { return -x; }, Domain::Same},
    {"Sign", ops::sign, Domain::Same},
    {"Square", [](E x) { return x * x; }, Domain::Same},
    {"Copy StopGradient", [](E x) { return x; }, Domain::Same},
    {"LogicalNot", [](E x) { return ~x; }, Domain::Bool},
    {"Floor", ir::floor},
    {"Ceil", ir::ceil},
    {"Trunc", ir::trunc},
    {"Sqrt", ir::sqrt},
    {"Rsqrt", [](E x) { return 1.0 / ir::sqrt(x); }},
    {"Reciprocal", [](E x) { return 1.0 / x; }},
    {"Exp", ir::exp},
    {"Exp2", [](E x) { return ir::exp(x * std::numbers::ln2); }},
    {"Expm1", ops::expm1},
    {"Log", ir::log},
    {"Log2", [](E x) { return ir::log(x) * std::numbers::log2e; }},
    {"Log10", [](E x) { return ir::log(x) * std::numbers::log10e; }},
    {"Log1p", ops::log1p},
    {"Sin", ir::sin},
    {"Cos", ir::cos},
    {"Tan", ops::tan},
    {"Arcsin", ops::asin},
    {"Arccos", ops::acos},
    {"Arctan", ir::atan},
    {"Sinh", ops::sinh},
    {"Cosh", ops::cosh},
    {"Arcsinh", ops::asinh},
    {"Arccosh", ops::acosh},
    {"Arctanh", ops::atanh},
    {"Erf", ir::erf},
    {"Isnan", ir::is_nan},
    {"Isinf", ops::is_inf},
    {"Isfinite", [](E x) { return ~(ir::is_nan(x) | ops::is_inf(x)); }},
};

struct Binary {
  std::string_view names;
  Expr (*apply)(E, E);
  Domain domain = Domain::Same;
};

constexpr Binary kBinary[] = {
    {"Add", [](E a, E b) { return a + b; }},
    {"Subtract", [](E a, E b) { return a - b; }},
    {"Multiply", [](E a, E b) { return a * b; }},
    {"Divide TrueDivide", [](E a, E b) { return a / b; }, Domain::Float},
    {"DivideNoNan", [](E a, E b) { return ir::select(ir::eq(b, 0), b, a / b); }, Domain::Float},
    {"FloorDivide", ops::floored_div},
    {"Mod", ops::floored_mod},
    {"Power", ops::power},
    {"SquaredDifference", [](E a, E b) { return (a - b) * (a - b); }},
    {"Maximum", ir::max},
    {"Minimum", ir::min},
    {"Arctan2", ops::atan2, Domain::Float},
    {"Logaddexp",
     [](E a, E b) { return ir::max(a, b) + ops::softplus(-ir::select(ir::eq(a, b), 0.0, ir::abs(a - b))); },
     Domain::Float},
    {"Equal", ir::eq},
    {"NotEqual", ir::ne},
    {"Less", [](E a, E b) { return a < b; }},
    {"LessEqual", [](E a, E b) { return a <= b; }},
    {"Greater", [](E a, E b) { return a > b; }},
    {"GreaterEqual", [](E a, E b) { return a >= b; }},
    {"LogicalAnd", [](E a, E b) { return a & b; }, Domain::Bool},
    {"LogicalOr", [](E a, E b) { return a | b; }, Domain::Bool},
    {"LogicalXor", [](E a, E b) { return a ^ b; }, Domain::Bool},
};

Values operands(Call& call) { return common_tensors({call["x1"], call["x2"]}); }

/// Truth values are counted as integers.
Value countable(const Value& x) { return x.dtype() == DType::Bool ? ops::cast(x, DType::Int32) : x; }

using Ax = const std::vector<int>&;

Value variance(const Value& x, Ax axes, bool keep) {
  const Value kept = ops::moments(x, axes).variance;
  return keep ? kept : ops::squeeze(kept, axes);
}

struct Summary {
  std::string_view names;
  Value (*apply)(const Value& x, Ax axes, bool keep);
  Domain domain = Domain::Same;
};

template <Reducer R>
Value reduce(const Value& x, Ax axes, bool keep) {
  return ops::reduce(R == Reducer::Max || R == Reducer::Min ? x : countable(x), R, axes, keep);
}

constexpr Summary kSummaries[] = {
    {"Sum", reduce<Reducer::Sum>},
    {"Prod", reduce<Reducer::Product>},
    {"Max Amax", reduce<Reducer::Max>},
    {"Min Amin", reduce<Reducer::Min>},
    {"Any", reduce<Reducer::Max>, Domain::Bool},
    {"All", reduce<Reducer::Min>, Domain::Bool},
    {"Argmax", reduce<Reducer::ArgMax>},
    {"Argmin", reduce<Reducer::ArgMin>},
    {"CountNonzero", reduce<Reducer::Sum>, Domain::Bool},
    {"Mean", ops::mean, Domain::Float},
    {"Logsumexp", ops::log_sum_exp, Domain::Float},
    {"Var", variance, Domain::Float},
    {"Std", [](const Value& x, Ax axes, bool keep) { return ops::map(variance(x, axes, keep), ir::sqrt); },
     Domain::Float},
};

/// Keras 3 sums and multiplies small integers in 32 bits. TensorFlow keeps their type, for a mean too.
Value summed_operand(Call& call, const Summary& row) {
  const Value x = operand(call);
  if (is_float(x.dtype()) || x.dtype() == DType::Bool) return convert(x, row.domain);
  if (row.names == "Mean" && !call.since(3)) return x;
  if ((row.names == "Sum" || row.names == "Prod") && call.since(3) && bits(x.dtype()) < 32)
    return ops::cast(x, is_signed(x.dtype()) ? DType::Int32 : DType::UInt32);
  return convert(x, row.domain);
}

std::vector<int> summed_axes(Call& call, const Value& x) {
  return call["axis"] ? call["axis"].integers() : ops::axis_range(0, x.rank());
}

/// `y` as the call's `dtype`, if it has one.
Value as_asked(Call& call, const Value& y) { return ops::cast(y, widened(call["dtype"].dtype(y.dtype()))); }

Outputs norm(Call& call) {
  const Value x = as_float(operand(call));
  const std::vector<int> axes = summed_axes(call, x);
  const Setting order = call["ord"];
  const bool euclidean =
      !order || order.is("fro") || order.is("euclidean") || (order.real() == 2 && axes.size() == 1);
  if (!euclidean && (order.real() != 1 || axes.size() != 1)) order.reject("1 or 2, along one axis");
  const Value terms = euclidean ? ops::multiply(x, x) : ops::map(x, ir::abs);
  const Value sum = ops::reduce(terms, Reducer::Sum, axes, call["keepdims"].flag());
  return euclidean ? ops::map(sum, ir::sqrt) : sum;
}

template <Reducer R>
Outputs cumulative(Call& call) {
  const Value x = as_asked(call, countable(operand(call)));
  return ops::cumulative(call["axis"] ? x : ops::reshape(x, {-1}), R, call["axis"].integer(0),
                         call["exclusive"].flag(), call["reverse"].flag());
}

Outputs round(Call& call) {
  const double scale = std::pow(10.0, call["decimals"].integer(0));
  const Value x = operand(call);
  return ops::cast(ops::map(as_float(x), [&](E e) { return ir::round_even(e * scale) / scale; }), x.dtype());
}

/// A bound may be None. As in TensorFlow, the lower one wins where they cross.
Outputs clip(Call& call) {
  Value x = operand(call);
  for (const bool upper : {true, false}) {
    const Setting bound = call[upper ? "x_max" : "x_min"];
    if (!bound) continue;
    const Values pair = common_tensors({Setting("x", MaskedTensor{x}), bound});
    x = ops::zip(pair[0], pair[1], upper ? ir::min : ir::max);
  }
  return x;
}

Outputs where(Call& call) {
  const Values choices = operands(call);
  return ops::where(ops::cast(call["condition"].tensor(), DType::Bool), choices[0], choices[1]);
}

Outputs matmul(Call& call) {
  Values factors = operands(call);
  for (int i = 0; const std::string side : {"a", "b"}) {
    if (const bool adjoint = call["adjoint_" + side].flag(); call["transpose_" + side].flag() || adjoint)
      factors[i] = ops::move_axis(factors[i], -1, -2);
    if (factors[i].dtype() == DType::Int8 && call.since(3)) factors[i] = ops::cast(factors[i], DType::Int32);
    ++i;
  }
  return ops::matmul(factors[0], factors[1]);
}

/// Sums over pairs of axes. The result has the other axes of `a`, then those of `b`.
Value contract(const Value& a, Ax of_a, const Value& b, Ax of_b) {
  if (of_a.size() != of_b.size() || a.rank() + b.rank() > 26) fail("the axes to sum over do not pair up");
  std::string left, right, result;
  for (int i = 0; i < a.rank() + b.rank(); ++i) (i < a.rank() ? left : right) += static_cast<char>('a' + i);
  result = left + right;
  for (size_t i = 0; i < of_a.size(); ++i) {
    const char kept = left[ops::normalize_axis(of_a[i], a.rank())];
    std::erase(result, kept);
    std::erase(result, std::exchange(right[ops::normalize_axis(of_b[i], b.rank())], kept));
  }
  return ops::einsum(fmt::format("{},{}->{}", left, right, result), {a, b});
}

Outputs tensordot(Call& call) {
  const Values x = operands(call);
  const Setting axes = call["axes"];
  if (axes.is<Datum::List>()) return contract(x[0], axes.at(0).integers(), x[1], axes.at(1).integers());
  if (axes.integer(2) < 0 || axes.integer(2) > x[0].rank()) axes.reject("a number of axes");
  return contract(x[0], ops::axis_range(-axes.integer(2), 0), x[1], ops::axis_range(0, axes.integer(2)));
}

Outputs dot(Call& call) {
  const Values x = operands(call);
  if (x[0].rank() == 0 || x[1].rank() == 0) return ops::multiply(x[0], x[1]);
  return contract(x[0], {-1}, x[1], {std::max(x[1].rank() - 2, 0)});
}

Outputs einsum(Call& call) {
  std::vector<Setting> given = Setting("operands", call.node().arguments).items();
  if (given.size() == 1) given = given[0].items();
  return ops::einsum(call["subscripts"].text(), common_tensors(given));
}

Outputs top_k(Call& call) {
  const ops::Ranked ranked = ops::top_k(operand(call), call["k"].size(1), -1);
  return Values{ranked.values, ranked.indices};
}

ops::Ranked sort(Call& call) {
  const Value x = call.is_none("axis") ? ops::reshape(operand(call), {-1}) : operand(call);
  const int axis = call["axis"].integer(-1);
  return ops::top_k(x, x.dim(axis), axis, call["direction"].choice({"ASCENDING", "DESCENDING"}) == 1);
}

}  // namespace

void add_math_operations(Kinds& kinds) {
  for (const Unary& row : kUnary) {
    for (const std::string_view name : words(row.names)) {
      kinds.add_operation(
          name, "x", [&row](Call& call) { return ops::map(convert(operand(call), row.domain), row.apply); });
    }
  }
  for (const Binary& row : kBinary) {
    const auto lower = [&row](Call& call) {
      Values x = operands(call);
      // TensorFlow divides integers of 32 bits or more as float64.
      if (row.names.starts_with("Divide ") && !call.since(3) && !is_float(x[0].dtype()) &&
          bits(x[0].dtype()) >= 32)
        x = {ops::cast(x[0], DType::Float64), ops::cast(x[1], DType::Float64)};
      return ops::zip(convert(x[0], row.domain), convert(x[1], row.domain), row.apply);
    };
    for (const std::string_view name : words(row.names)) kinds.add_operation(name, "x1 x2", lower);
  }
  for (const Summary& row : kSummaries) {
    const auto lower = [&row](Call& call) {
      const Value x = summed_operand(call, row);
      return as_asked(call, row.apply(x, summed_axes(call, x), call["keepdims"].flag()));
    };
    for (const std::string_view name : words(row.names)) kinds.add_operation(name, "x", lower);
  }
  kinds.add_operation("Cast", "x", [](Call& call) {
    const DType dtype = call["dtype"].dtype();
    return ops::cast(ops::cast(operand(call), dtype), widened(dtype));
  });
  kinds.add_operation(
      "ConvertToTensor", "x", [](Call& call) { return as_asked(call, operand(call)); }, "sparse ragged");
  kinds.add_operation("Norm", "x", norm);
  kinds.add_operation("Cumsum", "x", cumulative<Reducer::Sum>);
  kinds.add_operation("Cumprod", "x", cumulative<Reducer::Product>);
  kinds.add_operation("Round", "x", round);
  kinds.add_operation("Clip", "x", clip);
  kinds.add_operation("Where", "condition x1 x2", where);
  kinds.add_operation("Matmul", "x1 x2", matmul);
  kinds.add_operation("Tensordot", "x1 x2", tensordot);
  kinds.add_operation("Dot", "x1 x2", dot);
  kinds.add_operation("Einsum", "*", einsum, "optimize");
  kinds.add_operation("TopK", "x", top_k, "sorted is_stable");
  kinds.add_operation("Sort", "x", [](Call& call) { return sort(call).values; });
  kinds.add_operation("Argsort", "x", [](Call& call) { return sort(call).indices; }, "stable");
}

}  // namespace gingham::frontend::layers
