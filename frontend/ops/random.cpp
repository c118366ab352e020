#include "frontend/ops/random.h"

#include <numbers>

#include "ir/build.h"

namespace gingham::frontend::ops {
namespace {

Expr word(uint64_t value) { return Expr::integer(DType::UInt32, static_cast<uint32_t>(value)); }

/// MurmurHash3's finaliser: a permutation in which each bit of the input reaches each bit of the output.
Expr scramble(Expr x) {
  x = (x ^ (x >> word(16))) * word(0x85ebca6b);
  x = (x ^ (x >> word(13))) * word(0xc2b2ae35);
  return x ^ (x >> word(16));
}

/// 32 random bits for each position, in this run.
Expr random_bits(ir::Trace& trace, const std::string& stream, const Axes& axes, const Dims& steps) {
  const std::string name = "random " + stream;
  const Value runs = trace.read_state(name, Tensor(DType::UInt32, {}));
  trace.write_state(name, ir::compute({}, runs() + word(1)));
  const Hash key = mix(hash_text(stream), trace.seed);
  const Expr position = ir::cast(DType::UInt32, ir::flatten_index(ir::position(axes), ir::extents(axes)));
  Expr occasion = scramble(runs() ^ word(key.high));
  for (const Expr& step : steps) occasion = scramble(occasion + ir::cast(DType::UInt32, step));
  return scramble(scramble(position ^ word(key.low)) + occasion);
}

/// Takes as many bits as `dtype` holds exactly, so that rounding never gives 1.
Expr fraction(const Expr& random, DType dtype) {
  const int digits = bits(dtype) == 16 ? 8 : 24;
  return ir::cast(dtype, ir::cast(DType::Float32, random >> word(32 - digits)) * (1.0 / (1 << digits)));
}

}  // namespace

Value random_uniform(ir::Trace& trace, const std::string& stream, DType dtype, const Dims& shape,
                     const Dims& steps) {
  const Axes axes = ir::axes_for(shape);
  return ir::compute(axes, fraction(random_bits(trace, stream, axes, steps), dtype));
}

Value random_normal(ir::Trace& trace, const std::string& stream, DType dtype, const Dims& shape,
                    const Dims& steps) {
  const Axes axes = ir::axes_for(shape);
  const Expr random = random_bits(trace, stream, axes, steps);
  const Expr radius = ir::sqrt(ir::log(1.0 - fraction(random, DType::Float32)) * -2.0);
  const Expr angle = (fraction(scramble(random + word(1)), DType::Float32) - 0.5) * (2 * std::numbers::pi);
  return ir::compute(axes, ir::cast(dtype, radius * ir::cos(angle)));
}

}  // namespace gingham::frontend::ops
