#include "frontend/ops/attention.h"

#include <cmath>

#include "frontend/ops/reduce.h"
#include "frontend/ops/shape.h"
#include "support/fail.h"

namespace gingham::frontend::ops {
namespace {

/// The head of `x` that serves query head `head`.
Expr serving_head(const Value& x, const Axis& head) {
  if (ir::holds(eq(x.dim(1), head.extent()))) return head;
  if (!ir::holds((x.dim(1) > 0) & eq(head.extent() % x.dim(1), 0))) {
    fail("{} query heads cannot share {} key or value heads", ir::size_hint(head.extent()),
         ir::size_hint(x.dim(1)));
  }
  return head / (head.extent() / x.dim(1));
}

/// Whether each query has a key that is neither masked nor at minus infinity, with size 1 for the keys.
Value has_keys(const AttentionOptions& options) {
  Value open = options.mask;
  if (options.bias) {
    const Value finite = map(options.bias, [](const Expr& e) { return ne(e, ir::lowest(e.type())); });
    open = open ? zip(open, finite, std::bit_and<>()) : finite;
  }
  return open.rank() == 0 ? open : reduce(open, Reducer::Max, {-1}, true);
}

}  // namespace

Value split_heads(const Value& x, const Expr& heads) {
  require_rank(x, 3, "an input of attention");
  if (!ir::holds((heads > 0) & eq(x.dim(2) % heads, 0))) {
    fail("{} features do not split into {} heads", ir::size_hint(x.dim(2)), ir::size_hint(heads));
  }
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value merge_heads(const Value& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Attention attend(const Value& query, const Value& key, const Value& value, const AttentionOptions& options) {
  require_rank(query, 4, "the query");
  require_rank(key, 4, "the key");
  require_rank(value, 4, "the value");
  require_float(query, "the query");
  require_same_type(query, key);
  require_shape(key, {query.dim(0), key.dim(1), key.dim(2), query.dim(3)}, "the key");
  require_shape(value, {query.dim(0), value.dim(1), key.dim(2), value.dim(3)}, "the value");
  const Axis batch{query.dim(0)}, head{query.dim(1)}, row{query.dim(2)}, column{key.dim(2)};
  const Axis depth{query.dim(3)}, feature{value.dim(3)};

  const Expr term =
      widen(query)(batch, head, row, depth) * widen(key)(batch, serving_head(key, head), column, depth);
  const double scale = options.scale ? *options.scale : 1 / std::sqrt(ir::fixed(depth.extent()));
  const Value products = map(ir::compute({batch, head, row, column}, ir::sum({depth}, term)),
                             [&](const Expr& e) { return e * scale; });
  const double cap = options.softcap;
  const Value capped = cap > 0 ? map(products, [&](const Expr& e) { return tanh(e / cap) * cap; }) : products;
  Value scores = capped;
  if (options.bias) scores = add(scores, broadcast_to(cast(options.bias, scores.dtype()), scores.shape()));
  if (options.mask) {
    const Value penalty = map(options.mask, [&](const Expr& open) {
      return select(open, number(term, 0), number(term, options.masked));
    });
    scores = add(scores, broadcast_to(penalty, scores.shape()));
  }
  Value weights = softmax(scores, {-1});
  const Expr read = cast(value, weights.dtype())(batch, serving_head(value, head), column, feature);
  Value output =
      ir::compute({batch, head, row, feature}, ir::sum({column}, weights(batch, head, row, column) * read));
  if (options.zero_masked_rows && (options.mask || options.bias)) {
    const Value zero = zeros(output.dtype(), {});
    output = where(has_keys(options), output, zero);
    weights = where(has_keys(options), weights, zero);
  }
  const DType type = query.dtype();
  return {cast(output, type), cast(products, type), cast(capped, type), cast(scores, type),
          cast(weights, type)};
}

Value causal_mask(const Expr& queries, const Expr& keys, const Expr& offset) {
  const Axis query{queries}, key{keys};
  return ir::compute({query, key}, key <= query + offset);
}

Value rotate_pairs(const Value& x, const Value& cos, const Value& sin, bool interleaved) {
  const Expr pairs = cos.dim(-1);
  if (ir::holds(pairs * 2 > x.dim(-1))) {
    fail("cannot rotate {} pairs in a head of {} elements", ir::size_hint(pairs), ir::size_hint(x.dim(-1)));
  }
  const Axes axes = ir::axes_for(x.shape());
  const Dims leading = part(ir::position(axes), 0, x.rank() - 1);
  const Expr i = axes.back();
  const Expr is_first = interleaved ? eq(i % 2, 0) : i < pairs;
  const Expr partner = interleaved ? i + 1 - i % 2 * 2 : (i + pairs) % (pairs * 2);
  const auto factor = [&](const Value& table) {
    const Value spread = broadcast_to(cast(table, x.dtype()), part(x.shape(), 0, x.rank() - 1) + Dims{pairs});
    return spread.at(leading + Dims{interleaved ? i / 2 : i % pairs});
  };
  const Expr own = x.at(ir::position(axes)), other = x.at(leading + Dims{partner});
  const Expr rotated = own * factor(cos) + select(is_first, -other, other) * factor(sin);
  return ir::compute(axes, select(i < pairs * 2, rotated, own));
}

}  // namespace gingham::frontend::ops
