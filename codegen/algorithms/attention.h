#pragma once

#include "codegen/contraction.h"
#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// With fewer queries than this, fusing attention is estimated to gain nothing.
constexpr int64_t kFewestQueries = 8;

/// Attention's three stages (scores, softmax and mixing of the values), written over the axes of the last.
struct AttentionFormula {
  /// Batch axes, queries, features and keys, and the values as its right operand.
  Contraction mixing;
  /// score = epilogue(Σ query · key) over `depth`, where `product` stands for the sum.
  Axes depth;
  Expr query, key, product, score;
  /// Where this is false, a weight is set to zero after the softmax.
  Expr open = true;
  /// A row whose softmax is NaN has weights of zero.
  bool zero_for_nan = false;
};

/// Recognises a contraction, a softmax of its result, and a contraction over the softmax's axis. Each stage
/// must be the only reader of the one before. Gives nothing if they are something else, or too small to gain
/// from fusion.
std::optional<AttentionFormula> match_attention(const Stage& scores, const Stage& softmax,
                                                const Stage& mixing, const Context& context);

}  // namespace gingham::codegen
