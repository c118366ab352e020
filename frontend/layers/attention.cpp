#include "frontend/ops/attention.h"

#include <algorithm>

#include "frontend/layers/activations.h"
#include "frontend/layers/catalog.h"
#include "frontend/ops/matmul.h"
#include "support/containers.h"

namespace gingham::frontend::layers {
namespace {

/// True where both are; either may be absent.
Value both(const Value& a, const Value& b) { return a && b ? ops::zip(a, b, ir::operator&) : a ? a : b; }

/// (batch, queries, keys), by the layer's formula.
Value pair_scores(Call& call, const Value& query, const Value& key) {
  const bool additive = call.layer().kind->name == "AdditiveAttention";
  const bool dot = call["score_mode"].choice({"dot", "concat"}) == 0 && !additive;
  const Value scale = call.weight("scale", additive ? Dims{query.dim(-1)} : Dims{});
  if (dot) {
    const Value products = ops::matmul(query, ops::move_axis(key, -1, -2));
    return scale ? ops::multiply(products, scale) : products;
  }
  Value terms = ops::add(ops::unsqueeze(query, {-2}), ops::unsqueeze(key, {-3}));
  if (scale && !additive) terms = ops::multiply(terms, scale);
  terms = ops::map(terms, ir::tanh);
  const Value factor = additive ? scale : call.weight("concat_score_weight", {});
  Axes at = ir::axes_for(terms.shape());
  Expr term = terms.at(ir::position(at));
  if (factor) term = term * ops::broadcast_at(factor, ir::position(at));
  const Axis depth = take_last(at);
  return ir::compute(at, ir::sum({depth}, term));
}

Outputs attention(Call& call) {
  const MaskedTensors tensors = call.masked_inputs();
  if (tensors.size() < 2 || tensors.size() > 3) fail("it takes a query, a value and perhaps a key");
  if (call.scope().training && call["dropout"].real(0) > 0)
    fail("training=True is not supported with dropout");
  const auto tensor = [&](size_t i) { return ops::cast(tensors[i].value, call.dtype()); };
  const Value scores = pair_scores(call, tensor(0), tensor(tensors.size() - 1));

  Value mask = tensors[1].mask ? ops::unsqueeze(tensors[1].mask, {-2}) : Value{};
  if (const bool causal = call["causal"].flag(); call["use_causal_mask"].flag() || causal) {
    mask = both(mask, ops::causal_mask(scores.dim(-2), scores.dim(-1)));
  }
  const Value weights = masked_softmax(scores, mask, {-1}, call.since(3, 16));
  MaskedTensor output{ops::matmul(weights, tensor(1)), tensors[0].mask};
  if (output.mask) {
    output.value =
        ops::where(mask_for(output.mask, output.value), output.value, ops::zeros(call.dtype(), {}));
  }
  if (call["return_attention_scores"].flag()) return MaskedTensors{output, {weights}};
  return MaskedTensors{output};
}

std::vector<Weight> attention_weights(const Layer& layer) {
  const bool additive = layer.kind->name == "AdditiveAttention";
  std::vector<Weight> weights;
  if (layer["use_scale"].flag(additive)) weights.push_back({"scale"});
  if (layer["score_mode"].is("concat") && !additive) weights.push_back({"concat_score_weight"});
  return weights;
}

/// One of the layer's dense parts: replaces the last `consumed` axes of `x` by `produced`.
Value project(Call& call, std::string_view holder, const Value& x, int consumed, const Dims& produced) {
  if (x.rank() <= consumed) fail("a tensor of the shape {} has too few axes", ops::describe(x.shape()));
  const Dims outer = ops::part(x.shape(), 0, x.rank() - consumed);
  const Dims inner = ops::part(x.shape(), x.rank() - consumed, x.rank());
  const Expr from = ir::product(inner), to = ir::product(produced);
  const Value kernel = call.weight("kernel", inner + produced, holder);
  const Value y = ops::reshape(
      ops::matmul(ops::reshape(x, outer + Dims{from}), ops::reshape(kernel, {from, to})), outer + produced);
  const Value bias = call.weight("bias", produced, holder);
  return bias ? ops::add(y, bias) : y;
}

/// The mask of a multi-head layer, as (batch, queries, keys) or whatever `attention_mask` has.
Value head_mask(Call& call, const MaskedTensor& query, const MaskedTensor& value, const MaskedTensor& key) {
  const auto given = [&](std::string_view name, const Value& carried, std::vector<int> axes) {
    const Value mask = call[name] ? ops::cast(call[name].tensor(), DType::Bool) : carried;
    return mask ? ops::unsqueeze(mask, axes) : mask;
  };
  Value mask = both(both(given("query_mask", query.mask, {-1}), given("value_mask", value.mask, {-2})),
                    both(given("key_mask", key.mask, {-2}), given("attention_mask", {}, {})));
  const Axis row(query.value.dim(1)), column(value.value.dim(1));
  if (call["use_causal_mask"].flag()) mask = both(mask, ops::causal_mask(row.extent(), column.extent()));
  if (const Setting window = call["sliding_window"]) {
    mask = both(mask,
                ir::compute({row, column}, (row - column < window.size()) & (column - row < window.size())));
  }
  return mask;
}

/// How (batch, ..., heads, depth) becomes the four axes of ops::attend, and back.
struct HeadLayout {
  HeadLayout(const Setting& attention_axes, int rank) {
    std::vector<int> attended = attention_axes ? ops::normalize_axes(attention_axes.integers(), rank - 1)
                                               : ops::axis_range(1, rank - 2);
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (!contains(attended, axis)) order.push_back(axis);
    }
    heads = static_cast<int>(order.size());
    order.push_back(rank - 2);
    append(order, attended);
    order.push_back(rank - 1);
    if (order.size() != rank) attention_axes.reject("axes before the last");
  }

  /// The sizes up to the heads, and those that are attended over.
  std::pair<Dims, Dims> sizes(const Value& x) const {
    const Dims moved = ops::transpose(x, order).shape();
    return {ops::part(moved, 0, heads + 1), ops::part(moved, heads + 1, x.rank() - 1)};
  }

  Value fold(const Value& x) const {
    const auto [outer, attended] = sizes(x);
    return ops::reshape(ops::transpose(x, order), {ir::product(ops::part(outer, 0, heads)), outer.back(),
                                                   ir::product(attended), x.dim(-1)});
  }

  Value unfold(const Value& y, const Value& query) const {
    const auto [outer, attended] = sizes(query);
    std::vector<int> back(order.size());
    for (int i = 0; i < order.size(); ++i) back[order[i]] = i;
    return ops::transpose(ops::reshape(y, outer + attended + Dims{y.dim(-1)}), back);
  }

  std::vector<int> order;
  /// The place of the heads in `order`.
  int heads = 0;
};

Outputs multi_head(Call& call) {
  const bool grouped = call.layer().kind->name == "GroupedQueryAttention";
  const int heads = call[grouped ? "num_query_heads" : "num_heads"].size();
  const int key_heads = grouped ? call["num_key_value_heads"].size() : heads;
  const int key_depth = call[grouped ? "head_dim" : "key_dim"].size(),
            depth = call["value_dim"].size(key_depth);
  const bool dropout = call["dropout"].real(0) > 0, with_scores = call["return_attention_scores"].flag();
  if (call.scope().training && dropout) fail("training=True is not supported with dropout");

  const auto argument = [&](std::string_view name) {
    const Setting given = call[name];
    return MaskedTensor{ops::cast(given.tensor(), call.dtype()),
                        given.is<MaskedTensor>() ? given.datum().as<MaskedTensor>()->mask : Value{}};
  };
  const MaskedTensor query = argument("query"), value = argument("value"),
                     key = call["key"] ? argument("key") : value;
  const Value q = project(call, "query_dense", query.value, 1, {heads, key_depth});
  const Value k = project(call, "key_dense", key.value, 1, {key_heads, key_depth});
  const Value v = project(call, "value_dense", value.value, 1, {key_heads, depth});

  // Before 3.12 a negative axis counts the heads too, and so names another axis than was meant.
  if (!call.since(3, 12) &&
      std::ranges::any_of(call["attention_axes"].integers(), [](int axis) { return axis < 0; }))
    fail("negative 'attention_axes' are not supported before Keras 3.12");
  const HeadLayout layout(call["attention_axes"], q.rank());
  const auto [outer, queries] = layout.sizes(q);
  const Dims keys = layout.sizes(k).second, scores_shape = outer + queries + keys;
  const Value folded = layout.fold(q);
  // Keras's fused path leaves a row that is all masked uniform, whatever its Softmax layer does.
  ops::AttentionOptions options{
      .masked = kMaskedScore,
      .zero_masked_rows = call.since(3, 10) && (dropout || with_scores || q.rank() != 4)};
  if (Value mask = head_mask(call, query, value, key)) {
    const int pair_axes = static_cast<int>(queries.size() + keys.size());
    while (mask.rank() < scores_shape.size())
      mask = ops::unsqueeze(mask, {std::max(mask.rank() - pair_axes, 0)});
    options.mask = ops::reshape(ops::broadcast_to(mask, scores_shape),
                                {folded.dim(0), heads, folded.dim(2), ir::product(keys)});
  }
  const ops::Attention result = ops::attend(folded, layout.fold(k), layout.fold(v), options);

  Value mixed = layout.unfold(result.output, q);
  if (call["use_gate"].flag()) {
    mixed = ops::multiply(
        mixed, ops::map(project(call, "gate_dense", query.value, 1, {heads, depth}), ops::sigmoid));
  }
  const Dims features = call["output_shape"] ? call.dims(call["output_shape"]) : Dims{query.value.dim(-1)};
  const MaskedTensor output{project(call, "output_dense", mixed, 2, features), query.mask};
  if (with_scores) return MaskedTensors{output, {ops::reshape(result.weights, scores_shape)}};
  return MaskedTensors{output};
}

std::vector<Weight> multi_head_weights(const Layer& layer) {
  std::vector<Weight> weights;
  for (const std::string_view part : words("query key gate value output")) {
    if (part == "gate" && !layer["use_gate"].flag()) continue;
    for (Weight& weight : kernel_and_bias(layer))
      weights.push_back({weight.name, std::string(part) + "_dense"});
  }
  return weights;
}

/// The operands are (batch, length, heads, depth).
Outputs dot_product_attention(Call& call) {
  const auto heads = [&](std::string_view name) {
    return ops::transpose(ops::cast(call[name].tensor(), call.dtype()), {0, 2, 1, 3});
  };
  const Value query = heads("query"), key = heads("key");
  ops::AttentionOptions options{.masked = kMaskedScore};
  if (call["scale"]) options.scale = call["scale"].real();
  if (call["bias"]) options.bias = ops::cast(call["bias"].tensor(), call.dtype());
  if (call["mask"]) options.mask = ops::cast(call["mask"].tensor(), DType::Bool);
  if (call["is_causal"].flag()) options.mask = both(options.mask, ops::causal_mask(query.dim(2), key.dim(2)));
  return ops::transpose(ops::attend(query, key, heads("value"), options).output, {0, 2, 1, 3});
}

}  // namespace

void add_attention(Kinds& kinds) {
  for (const char* name : {"Attention", "AdditiveAttention"}) {
    kinds.add({name, attention, attention_weights, Masks::Dropped, "use_scale dropout", "inputs mask"});
  }
  for (const char* name : {"MultiHeadAttention", "GroupedQueryAttention"}) {
    kinds.add({name, multi_head, multi_head_weights, Masks::Dropped,
               "use_bias flash_attention query_shape key_shape value_shape softmax_robust_masking",
               "query value key"});
  }
  kinds.add_operation("DotProductAttention", "query key value bias mask scale", dot_product_attention,
                      "flash_attention");
}

}  // namespace gingham::frontend::layers
