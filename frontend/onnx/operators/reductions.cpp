#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

using AxisList = std::vector<int>;
using Reduce = std::function<Value(const Value&, const AxisList&, bool)>;

Operator reduction(const Reduce& function) {
  return [=](Call& c) {
    AxisList axes = c.axes(1).value_or(AxisList{});
    if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axis_range(0, c[0].rank());
    return cast(function(c[0], axes, c.flag("keepdims", true)), c[0].dtype());
  };
}

Operator reduction(Reducer reducer) {
  return reduction(
      [=](const Value& x, const AxisList& axes, bool keep) { return reduce(x, reducer, axes, keep); });
}

Value as_real(const Value& x) { return is_float(x.dtype()) ? x : cast(x, DType::Float64); }

/// finish(sum(term(x))), in floats if there is a `finish`.
Operator summation(const Activation& term, const Activation& finish = {}) {
  return reduction([=](const Value& x, const AxisList& axes, bool keep) {
    const Value total = reduce(map(widen(x), term), Reducer::Sum, axes, keep);
    return finish ? map(as_real(total), finish) : total;
  });
}

Expr itself(const Expr& x) { return x; }
Expr square(const Expr& x) { return x * x; }

Value best_place(Call& c, Reducer reducer) {
  const int axis = c.axis(c[0].rank(), 0);
  const bool last = c.flag("select_last_index");
  const Value place = reduce(last ? flip(c[0], axis) : c[0], reducer, {axis}, c.flag("keepdims", true));
  const Expr size = c[0].dim(axis);
  return map(place, [&](const Expr& i) { return ir::cast(DType::Int64, last ? size - 1 - i : i); });
}

Value running(Call& c, Reducer reducer) {
  return cumulative(c[0], reducer, normalize_axis(ir::fixed(c.size(1)), c[0].rank()), c.flag("exclusive"),
                    c.flag("reverse"));
}

Expr log_add_exp(const Expr& a, const Expr& b) {
  const Expr peak = max(a, b);
  return select(is_inf(peak), peak, peak + log1p(exp(-abs(a - b))));
}

/// Each round doubles the length of the prefix that an element covers.
Value log_cum_sum_exp(Call& c) {
  require_float(c[0], "the input");
  const int axis = c.axis(c[0].rank(), 0);
  Value x = widen(c[0]);
  Dims before(x.rank(), 0), after = before;
  for (int64_t covered = 1; holds(covered < x.dim(axis)); covered *= 2) {
    before[axis] = covered;
    after[axis] = -covered;
    x = zip(x, pad(x, before, after, PadMode::Constant, ir::lowest(x.dtype())), log_add_exp);
  }
  return cast(x, c[0].dtype());
}

Value hardmax(Call& c) {
  const AxisList reduced = softmax_axes(c, c[0].rank(), c.opset());
  const Value best = reduce(c[0], Reducer::ArgMax, reduced, true);
  const Axes axes = ir::axes_for(c[0].shape());
  const int first = reduced.front(), end = reduced.back() + 1;
  const Expr place = ir::flatten_index(part(ir::position(axes), first, end), part(c[0].shape(), first, end));
  return ir::compute(axes, ir::cast(c[0].dtype(), eq(broadcast_at(best, ir::position(axes)), place)));
}

/// The loss for log-probabilities (batch, classes, ...), with the targets and weights in inputs 1 and 2.
Value likelihood_loss(Call& c, const Value& scores) {
  const Value targets = c[1];
  require_shape(targets, take(scores, 1, 0).shape(), "the targets");
  const Value picked =
      take(gather_elements(widen(scores), unsqueeze(targets, {1}), 1, Bounds::CheckedFromZero), 1, 0);
  const Value counts = map(targets, [&](const Expr& target) {
    return c.has("ignore_index") ? ne(target, c.integer("ignore_index")) : Expr(true);
  });
  const Value zero = zeros(picked.dtype(), {});
  const Value given = c.has(2) ? gather(widen(c[2]), targets, 0) : full(picked.dtype(), {}, 1);
  const Value weights = where(counts, given, zero);
  Value loss = where(counts, multiply(map(picked, std::negate<>()), weights), zero);
  const std::string mode = c.word("reduction", {"mean", "sum", "none"});
  const AxisList all = axis_range(0, loss.rank());
  if (mode != "none") loss = reduce(loss, Reducer::Sum, all);
  if (mode == "mean") loss = divide(loss, reduce(weights, Reducer::Sum, all));
  return cast(loss, c[0].dtype());
}

Values cross_entropy(Call& c) {
  const Value scores = log_softmax(widen(c[0]), {1});
  return {likelihood_loss(c, scores), cast(scores, c[0].dtype())};
}

}  // namespace

AxisList softmax_axes(Call& call, int rank, int64_t opset) {
  return opset < 13 ? axis_range(call.axis(rank, std::min(rank - 1, 1)), rank)
                    : AxisList{call.axis(rank, -1)};
}

Table reduction_operators() {
  return {
      {"ArgMax", [](Call& c) { return best_place(c, Reducer::ArgMax); }},
      {"ArgMin", [](Call& c) { return best_place(c, Reducer::ArgMin); }},
      {"CumProd", [](Call& c) { return running(c, Reducer::Product); }},
      {"CumSum", [](Call& c) { return running(c, Reducer::Sum); }},
      {"Hardmax", hardmax},
      {"LogCumSumExp", log_cum_sum_exp},
      {"LogSoftmax", [](Call& c) { return log_softmax(c[0], softmax_axes(c, c[0].rank(), c.opset())); }},
      {"NegativeLogLikelihoodLoss", [](Call& c) { return likelihood_loss(c, c[0]); }},
      {"ReduceL1", summation(ir::abs)},
      {"ReduceL2", summation(square, ir::sqrt)},
      {"ReduceLogSum", summation(itself, ir::log)},
      {"ReduceLogSumExp", reduction([](const Value& x, const AxisList& axes, bool keep) {
         return log_sum_exp(as_real(x), axes, keep);
       })},
      {"ReduceMax", reduction(Reducer::Max)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(Reducer::Min)},
      {"ReduceProd", reduction(Reducer::Product)},
      {"ReduceSum", summation(itself)},
      {"ReduceSumSquare", summation(square)},
      {"Softmax", [](Call& c) { return softmax(c[0], softmax_axes(c, c[0].rank(), c.opset())); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
  };
}

}  // namespace gingham::frontend::onnx
