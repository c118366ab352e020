#pragma once

#include "frontend/ops/elementwise.h"

// Heads are laid out as (batch, heads, length, depth).

namespace gingham::frontend::ops {

/// From (batch, length, heads * depth), and back.
Value split_heads(const Value& x, const Expr& heads);
Value merge_heads(const Value& x);

struct AttentionOptions {
  /// Multiplies the products. The default is 1 / sqrt(depth).
  std::optional<double> scale;
  /// If positive, the scaled products become softcap * tanh(product / softcap).
  double softcap = 0;
  /// Added next. This and the mask broadcast to (batch, heads, queries, keys).
  Value bias;
  /// Bool: where it is false, `masked` is added too.
  Value mask;
  double masked = -1e9;
  /// A query whose keys are all masked, or all at minus infinity, attends to nothing.
  bool zero_masked_rows = false;
};

struct Attention {
  Value output;
  /// The steps on the way, each (batch, heads, queries, keys). One that is not used costs nothing.
  Value products, capped, scores, weights;
};

/// Keys and values may have fewer heads than the queries; each then serves a run of query heads.
Attention attend(const Value& query, const Value& key, const Value& value,
                 const AttentionOptions& options = {});

/// (queries, keys): whether key <= query + offset.
Value causal_mask(const Expr& queries, const Expr& keys, const Expr& offset = 0);

/// Rotates pairs among the first 2 * n elements of the last axis. `cos` and `sin` have n along theirs, and
/// otherwise broadcast to `x`. A pair is two neighbours if `interleaved`, else elements i and i + n.
Value rotate_pairs(const Value& x, const Value& cos, const Value& sin, bool interleaved);

}  // namespace gingham::frontend::ops
