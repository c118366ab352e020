#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  const Value real = is_float(x.dtype()) ? x : cast(x, DType::Float64);
  return cast(map(real, [&](const Expr& e) { return e * factor; }), x.dtype());
}

Value gemm(Call& c) {
  require_rank(c[1], 2, "the second matrix");
  require_same_type(c[0], c[1]);
  const Value product = scaled(transposed_product(c, c[0], c[1]), c.real("alpha", 1));
  const double beta = c.real("beta", 1);
  return c.has(2) && beta != 0 ? add(product, broadcast_to(scaled(c[2], beta), product.shape())) : product;
}

Value fused_gemm(Call& c) {
  return map(gemm(c), activation_named(c.text("activation"), [&](const char* name, double otherwise) {
               return c.real(std::string("activation_") + name, otherwise);
             }));
}

Value fused_matmul(Call& c) {
  const Value a = c.flag("transBatchA") ? move_axis(c[0], 0, -2) : c[0];
  const Value b = c.flag("transBatchB") ? move_axis(c[1], 0, -2) : c[1];
  return scaled(transposed_product(c, a, b), c.real("alpha", 1));
}

Value grouped_matmul(Call& c) {
  require_rank(c[1], 3, "the weights");
  require_rank(c[2], 2, "the group indices");
  const Value chosen =
      gather(c.flag("transB") ? transpose(c[1], {0, 2, 1}) : c[1], c[2], 0, Bounds::CheckedFromZero);
  const Value product = einsum("mk,mskn->msn", {c[0], chosen});
  return c.has(3) ? add(product, gather(c[3], c[2], 0)) : product;
}

/// Gaussian elimination with row exchanges, one column in each trip.
Value determinant(Call& c) {
  require_float(c[0], "the input");
  const Value x = widen(c[0]);
  const Dims leading = part(x.shape(), 0, normalize_axis(-2, x.rank()));
  const Axis batch{ir::product(leading)}, row{x.dim(-1)}, column{x.dim(-1)};
  require_shape(x, leading + Dims{row.extent(), row.extent()}, "the input");
  const Values start{reshape(x, ir::extents({batch, row, column})), full(x.dtype(), {batch.extent()}, 1)};
  const Values end = ir::loop(row.extent(), start, [&](const Expr& k, const Values& carried) {
    const Value& matrix = carried[0];
    const Expr size = select(row < k, -1.0, abs(matrix(batch, row, k)));
    const Expr best = ir::cast(DType::Index, ir::compute({batch}, {Reducer::ArgMax, {row}, size})(batch));
    const Expr source = select(eq(row, k), best, select(eq(row, best), k, row));
    const Value swapped = ir::compute({batch, row, column}, matrix(batch, source, column));
    const Expr pivot = swapped(batch, k, k);
    const Expr factor = select((row <= k) | eq(pivot, 0), 0.0, swapped(batch, row, k) / pivot);
    return Values{
        ir::compute({batch, row, column}, swapped(batch, row, column) - factor * swapped(batch, k, column)),
        ir::compute({batch}, carried[1](batch) * select(eq(best, k), pivot, -pivot))};
  });
  return cast(reshape(end[1], leading), c[0].dtype());
}

}  // namespace

Value transposed_product(Call& call, const Value& a, const Value& b) {
  const auto oriented = [&](const Value& x, const char* name) {
    return call.flag(name) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  return matmul(oriented(a, "transA"), oriented(b, "transB"));
}

Table linear_operators() {
  return {
      {"Det", determinant},
      {"Einsum", [](Call& c) { return einsum(c.text("equation"), tensors_of(c.items())); }},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](Call& c) { return matmul(c[0], c[1]); }},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
  };
}

}  // namespace gingham::frontend::onnx
