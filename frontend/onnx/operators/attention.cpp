#include "frontend/ops/attention.h"

#include <limits>

#include "frontend/onnx/operators/shared.h"
#include "frontend/ops/matmul.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

/// Reads the scale and the soft cap. A masked key gets no weight at all.
AttentionOptions options_of(Call& c) {
  AttentionOptions options{.softcap = c.real("softcap", 0),
                           .masked = -std::numeric_limits<double>::infinity()};
  if (c.real("scale", 0) != 0) options.scale = c.real("scale");
  return options;
}

Value with_past(const Value& past, const Value& x) { return past ? concat({past, x}, 2) : x; }

/// (batch, 1, queries, keys), for a condition on those three; no tensor if it always holds.
Value mask_where(const Value& query, const Value& key,
                 const std::function<Expr(const Axis&, const Axis&, const Axis&)>& allows) {
  const Axis batch{query.dim(0)}, row{query.dim(2)}, column{key.dim(2)};
  const Expr condition = allows(batch, row, column);
  return condition.is(1) ? Value{} : ir::compute({batch, Axis(1), row, column}, condition);
}

Values attention(Call& c) {
  const bool packed = c[0].rank() == 3;
  const auto heads = [&](int input, const char* count) {
    return packed ? split_heads(c[input], c.count(count)) : c[input];
  };
  const Value query = heads(0, "q_num_heads");
  const Value key = with_past(c.optional(4), heads(1, "kv_num_heads"));
  const Value value = with_past(c.optional(5), heads(2, "kv_num_heads"));
  AttentionOptions options = options_of(c);
  options.zero_masked_rows = true;
  options.mask = mask_where(query, key, [&](const Axis& batch, const Axis& row, const Axis& column) {
    Expr allowed = true, place = row + (c.has(4) ? c[4].dim(2) : Expr(0));
    if (c.has(6)) {
      allowed = column < index_of(c[6](batch));
      place = row + index_of(c[6](batch)) - row.extent();
    }
    const auto window = [&](const char* name) {
      return std::min(c.integer(name, -1), ir::Symbols::kLargest);
    };
    if (c.flag("is_causal")) allowed = allowed & (column <= place);
    if (window("left_window_size") >= 0) allowed = allowed & (place - column <= window("left_window_size"));
    if (window("right_window_size") >= 0) allowed = allowed & (column - place <= window("right_window_size"));
    return allowed;
  });
  if (c.has(3)) {
    // A mask that is too short hides the remaining keys.
    Value given = c[3];
    if (given.rank() > 0 && holds(given.dim(-1) < key.dim(2))) {
      Dims after(given.rank(), 0);
      after.back() = key.dim(2) - given.dim(-1);
      given = pad(given, Dims(given.rank(), 0), after, PadMode::Constant, ir::lowest(given.dtype()));
    }
    if (given.dtype() != DType::Bool) {
      options.bias = cast(given, widen(query).dtype());
    } else {
      options.mask = options.mask ? zip(options.mask, given, std::bit_and<>()) : given;
    }
  }
  const Attention result = attend(query, key, value, options);
  const Values steps{result.products, result.capped, result.scores, result.weights};
  const int64_t step = c.integer("qk_matmul_output_mode", 0);
  if (step < 0 || step > 3) fail("the qk_matmul_output_mode {} is not supported", step);
  return {packed ? merge_heads(result.output) : result.output, key, value, steps[step]};
}

Value flex_attention(Call& c) {
  const auto modified = [&](const char* name, const Value& x) {
    if (!c.has(name)) return x;
    const Values results = tensors_of(c.scope().nested(c.node()).run(c.graph(name), {x}));
    if (results.size() != 1) fail("the graph '{}' must have one output", name);
    return results[0];
  };
  const DType precision = c.dtype("softmax_precision", widen(c[0]).dtype());
  const Value products = attend(cast(c[0], precision), cast(c[1], precision), c[2], options_of(c)).products;
  const Value weights = modified("prob_mod", softmax(modified("score_mod", products), {-1}));
  return cast(matmul(weights, repeat(cast(c[2], weights.dtype()), 1, c[0].dim(1) / c[2].dim(1))),
              c[0].dtype());
}

/// Rotates heads by the rows of two tables at `positions`, (batch, length); without them, by the tables
/// themselves.
Value rotate_heads(const Value& x, const Value& cos, const Value& sin, const Value& positions, int64_t width,
                   bool interleaved) {
  const auto rows = [&](const Value& table) {
    const Value all =
        unsqueeze(positions ? gather(table, positions, 0, Bounds::CheckedFromZero) : table, {1});
    return width > 0 && holds(all.dim(-1) > width / 2) ? narrow(all, -1, 0, width / 2) : all;
  };
  return cast(rotate_pairs(widen(x), rows(cos), rows(sin), interleaved), x.dtype());
}

Value rotary_embedding(Call& c) {
  const bool packed = c[0].rank() == 3;
  const Value y = rotate_heads(packed ? split_heads(c[0], c.count("num_heads")) : c[0], c[1], c[2],
                               c.optional(3), c.integer("rotary_embedding_dim", 0), c.flag("interleaved"));
  return packed ? merge_heads(y) : y;
}

/// (batch, length): each row counts up from its `first`.
Value counting_from(const Value& x, const std::function<Expr(const Axis&)>& first) {
  const Axis batch{x.dim(0)}, place{x.dim(2)};
  return ir::compute({batch, place}, first(batch) + place);
}

Value microsoft_rotary_embedding(Call& c) {
  if (c.real("scale", 1) != 1) fail("a scale other than 1 is not supported");
  const bool packed = c[0].rank() == 3;
  const int64_t heads = c.integer("num_heads", 0);
  const Value x =
      packed ? split_heads(c[0], heads > 0 ? Expr(heads) : c[0].dim(2) / (c[2].dim(1) * 2)) : c[0];
  const Value positions =
      c[1].rank() == 2 ? c[1] : counting_from(x, [&](const Axis&) { return index_of(c.scalar(1)); });
  const Value y =
      rotate_heads(x, c[2], c[3], positions, c.integer("rotary_embedding_dim", 0), c.flag("interleaved"));
  return packed ? merge_heads(y) : y;
}

/// Attention with the masks of com.microsoft.Attention and MultiHeadAttention. `padding` holds each row's
/// length, or its end and then its start; or it says of each key, or of each query and key, whether it
/// counts. The first `past` keys come from earlier runs.
Value padded_attention(Call& c, const Value& query, const Value& key, const Value& value, const Expr& past,
                       const Value& padding, const Value& bias) {
  AttentionOptions options = options_of(c);
  options.bias = widen(bias);
  const double filter = c.real("mask_filter_value", -10000);
  if (padding) {
    const Expr batches = query.dim(0), keys = key.dim(2);
    const bool has_starts = padding.rank() == 1 && holds(eq(padding.dim(0), batches * 2));
    if (padding.rank() == 1 && !has_starts) require_shape(padding, {batches}, "the mask");
    // Refuses a mask that does not fit.
    if (padding.rank() > 1)
      broadcast_to(padding.rank() == 2 ? unsqueeze(padding, {1}) : padding, {batches, query.dim(2), keys});
    const Value counts = mask_where(query, key, [&](const Axis& batch, const Axis& row, const Axis& column) {
      if (padding.rank() == 2) return broadcast_at(padding, {batch, column}) > 0;
      if (padding.rank() == 3) return broadcast_at(padding, {batch, row, column}) > 0;
      const Expr before_end = column < index_of(padding(batch));
      return has_starts ? before_end & (column >= index_of(padding(batch + batches))) : before_end;
    });
    if (counts) {
      const Value penalty =
          cast(map(counts, [&](const Expr& e) { return select(e, 0.0, filter); }), widen(query).dtype());
      options.bias = bias ? add(options.bias, penalty) : penalty;
    }
  }
  if (c.flag("unidirectional")) {
    // As in ONNX Runtime, the first query lines up with the first new key, and the last query sees all keys.
    const bool square = holds(eq(key.dim(2), past + query.dim(2)));
    options.mask = mask_where(query, key, [&](const Axis&, const Axis& row, const Axis& column) {
      return (column <= row + past) | (square ? Expr(false) : eq(row + 1, row.extent()));
    });
  }
  return merge_heads(attend(query, key, value, options).output);
}

Values multi_head_attention(Call& c) {
  const int64_t heads = c.count("num_heads");
  // Packed inputs are (batch, length, heads, parts, depth).
  const auto unpacked = [](const Value& x, int which) { return move_axis(take(x, 3, which), 1, 2); };
  Values parts;
  Expr offset = 0;
  for (int i = 0; i < 3; ++i) {
    const bool from_query = c[0].rank() == 5, from_key = !from_query && i > 0 && c[1].rank() == 5;
    const Value given = from_query ? unpacked(c[0], i) : from_key ? unpacked(c[1], i - 1) : c[i];
    parts.push_back(given.rank() == 3 ? split_heads(given, heads) : given);
    const Expr depth = parts[i].dim(3);
    // Keys and values that come in heads have been projected before, bias and all.
    if (c.has(3) && (given.rank() == 3 || from_query || from_key)) {
      parts[i] = add(parts[i], reshape(narrow(c[3], 0, offset, depth * heads), {heads, 1, depth}));
    }
    offset = offset + depth * heads;
  }
  const Value key = with_past(c.optional(6), parts[1]), value = with_past(c.optional(7), parts[2]);
  return {
      padded_attention(c, parts[0], key, value, key.dim(2) - parts[1].dim(2), c.optional(4), c.optional(5)),
      key, value};
}

Values group_query_attention(Call& c) {
  const int64_t heads = c.count("num_heads"), shared = c.count("kv_num_heads");
  Values parts = c.has(1)
                     ? Values{split_heads(c[0], heads), split_heads(c[1], shared), split_heads(c[2], shared)}
                     : split(split_heads(c[0], heads + 2 * shared), 1, {heads, shared, shared});
  const Expr length = parts[0].dim(2), total = c.size(6);
  const Value lengths = reshape(c[5], {parts[0].dim(0)});
  const auto filled = [&](const Axis& batch) { return index_of(lengths(batch)) + 1; };
  // A first prompt starts at 0 in every row, and may be padded at its end.
  const auto earlier = [&](const Axis& batch) {
    return select(eq(total, length), 0, filled(batch) - length);
  };
  const bool interleaved = c.flag("rotary_interleaved");
  for (int i = 0; i < 2 && c.flag("do_rotary"); ++i) {
    const Value positions = c.has(9) ? c[9] : counting_from(parts[0], earlier);
    parts[i] = rotate_heads(parts[i], c[7], c[8], positions, 0, interleaved);
  }
  for (int i = 1; i < 3; ++i) {
    // The past is either as long as what it holds, or a buffer with room for all.
    const Value past = c.has(2 + i) ? c[2 + i] : narrow(parts[i], 2, 0, 0);
    require_shape(past, {parts[i].dim(0), shared, past.dim(2), parts[i].dim(3)}, "the past");
    const Axis batch{past.dim(0)}, head{shared}, place{holds(past.dim(2) < total) ? total : past.dim(2)},
        depth{past.dim(3)};
    const Expr fresh = place - earlier(batch);
    parts[i] = ir::compute({batch, head, place, depth},
                           select(ir::inside({fresh}, {length}), parts[i](batch, head, fresh, depth),
                                  past(batch, head, place, depth)));
  }
  AttentionOptions options = options_of(c);
  if (c.has(10)) options.bias = narrow(c[10], -1, 0, parts[1].dim(2));
  const int64_t window = std::min(c.integer("local_window_size", -1), ir::Symbols::kLargest);
  const bool causal = c.flag("causal", true);
  options.mask = mask_where(parts[0], parts[1], [&](const Axis& batch, const Axis& row, const Axis& column) {
    const Expr place = earlier(batch) + row, visible = causal ? column <= place : column < filled(batch);
    return window < 0 ? visible : visible & (place - column < window);
  });
  c.word("k_quant_type", {"NONE"});
  c.word("v_quant_type", {"NONE"});
  if (c.integer("smooth_softmax", 0) == 1) fail("the attribute 'smooth_softmax' is not supported");
  return {merge_heads(attend(parts[0], parts[1], parts[2], options).output), parts[1], parts[2]};
}

Results microsoft_attention(Call& c) {
  return packed_attention(c, add_bias(matmul(c[0], c[1]), c.optional(2)), 3, 4, c.optional(5));
}

}  // namespace

Results packed_attention(Call& call, const Value& projected, int mask_input, int past_input,
                         const Value& bias) {
  const Dims widths = ir::to_dims(call.integers("qkv_hidden_sizes"));
  Values parts = widths.empty() ? split_evenly(projected, -1, 3) : split(projected, -1, widths);
  if (parts.size() != 3) fail("the attribute 'qkv_hidden_sizes' must have three sizes");
  for (int i = 0; i < 3; ++i) {
    parts[i] = split_heads(parts[i], call.count("num_heads"));
    if (i > 0 && call.has(past_input)) parts[i] = with_past(take(call[past_input], 0, i - 1), parts[i]);
  }
  Values results{padded_attention(call, parts[0], parts[1], parts[2], parts[1].dim(2) - parts[0].dim(2),
                                  call.optional(mask_input), bias)};
  if (call.wants(1)) results.push_back(stack({parts[1], parts[2]}, 0));
  return results;
}

Table attention_operators() {
  return {
      {"Attention", attention},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", flex_attention},
      {"com.microsoft.Attention", microsoft_attention},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding},
  };
}

}  // namespace gingham::frontend::onnx
