#include "frontend/ops/random.h"

#include <bit>

#include "frontend/onnx/operators/table.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

/// Nodes with one `seed` draw the same numbers; others each have a stream of their own.
std::string stream_of(Call& c) {
  if (!c.has("seed")) return c.scope().nested(c.node()).place.hex();
  return c.node().kind == "Dropout" ? std::to_string(c.integer("seed")) : fmt::format("{}", c.real("seed"));
}

Value draw_uniform(Call& c, const Dims& shape) {
  return random_uniform(c.trace(), stream_of(c), DType::Float32, shape, c.scope().steps);
}

/// From the attributes, or like the input if there is one.
ir::TensorType result_type(Call& c) {
  if (c.node().kind.ends_with("Like")) return {c.dtype("dtype", c[0].dtype()), c[0].shape()};
  return {c.dtype("dtype", DType::Float32), ir::to_dims(c.integers("shape"))};
}

Value rescaled(const Value& x, double scale, double offset, DType dtype) {
  return map(x, [&](const Expr& e) { return ir::cast(dtype, fma(e, scale, offset)); });
}

Value uniform(Call& c) {
  const auto [dtype, shape] = result_type(c);
  const double low = c.real("low", 0);
  return rescaled(draw_uniform(c, shape), c.real("high", 1) - low, low, dtype);
}

Value normal(Call& c) {
  const auto [dtype, shape] = result_type(c);
  return rescaled(random_normal(c.trace(), stream_of(c), DType::Float32, shape, c.scope().steps),
                  c.real("scale", 1), c.real("mean", 0), dtype);
}

Value bernoulli(Call& c) {
  const Value drawn = zip(draw_uniform(c, c[0].shape()), cast(c[0], DType::Float32), std::less<>());
  return cast(drawn, c.dtype("dtype", c[0].dtype()));
}

/// Finds each sample by bisection of the running sum of the classes' weights.
Value search_classes(const Value& scores, const Value& draws) {
  const Axis batch{scores.dim(0)}, sample{draws.dim(1)};
  const Value weights = softmax(scores, {1});
  // Rounding could leave a step at a class of no weight, so such a class repeats the bound before it.
  const Value sums = zip(weights, cumulative(weights, Reducer::Sum, 1),
                         [](const Expr& weight, const Expr& sum) { return select(weight > 0, sum, 0.0); });
  const Value bounds = cumulative(sums, Reducer::Max, 1);
  const Expr last = scores.dim(1) - 1, target = draws(batch, sample) * bounds(batch, last);
  Expr below = Expr::integer(DType::Int32, 0);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(ir::fixed(last))); step > 0; step /= 2)
    below = select((below + step <= last) & (bounds(batch, below + step - 1) <= target), below + step, below);
  return ir::compute({batch, sample}, below);
}

/// For a few samples, each is the class whose score is greatest once Gumbel noise is added.
Value multinomial(Call& c) {
  require_rank(c[0], 2, "the input");
  const Axis batch{c[0].dim(0)}, sample{c.count("sample_size", 1)}, choice{c[0].dim(1)};
  constexpr int64_t kFewSamples = 16;
  const DType dtype = c.dtype("dtype", DType::Int32);
  if (holds((sample.extent() > kFewSamples) & (choice.extent() > 0)))
    return cast(search_classes(cast(c[0], DType::Float32), draw_uniform(c, ir::extents({batch, sample}))),
                dtype);
  const Expr u = draw_uniform(c, ir::extents({batch, sample, choice}))(batch, sample, choice);
  const Expr score = ir::cast(DType::Float32, c[0](batch, choice)) - log(-log(max(u, 0x1p-25)));
  return cast(ir::compute({batch, sample}, {ir::Reducer::ArgMax, {choice}, score}), dtype);
}

Values dropout(Call& c) {
  const Value x = c[0];
  if (!c.has(2) || holds(eq(c.size(2), 0)))
    return {x, full(c.opset() < 10 ? x.dtype() : DType::Bool, x.shape(), 1)};
  const Expr ratio = c.has(1) ? ir::cast(DType::Float32, c.scalar(1)) : Expr(0.5);
  const Value kept = map(draw_uniform(c, x.shape()), [&](const Expr& u) { return u >= ratio; });
  const Value scaled = map(x, [&](const Expr& e) { return e / ir::cast(x.dtype(), 1.0 - ratio); });
  return {where(kept, scaled, zeros(x.dtype(), {})), kept};
}

}  // namespace

Table random_operators() {
  return {
      {"Bernoulli", bernoulli},       {"Dropout", dropout},         {"Multinomial", multinomial},
      {"RandomNormal", normal},       {"RandomNormalLike", normal}, {"RandomUniform", uniform},
      {"RandomUniformLike", uniform},
  };
}

}  // namespace gingham::frontend::onnx
