#pragma once

#include "codegen/gpu/staging.h"
#include "codegen/schedule/schedule.h"
#include "support/numbers.h"

namespace gingham::codegen {

/// The tiles that a work-group of GPU attention keeps in local memory.
struct AttentionTiles {
  /// Terms of a product that pass through local memory at a time.
  static constexpr int64_t kChunk = 16;
  /// Floats of padding after each four keys' weights. Neighbouring threads store four keys apart, and this
  /// puts their stores in different banks.
  static constexpr int64_t kSkew = 4;

  AttentionTiles(const AttentionFormula& formula, const GpuAttention& schedule)
      : queries{4 * schedule.down, round_up(count_hint(formula.depth), kChunk), 1},
        keys{schedule.across * schedule.keys, kChunk, 2},
        values{schedule.across * schedule.features, kChunk, 2} {}

  Staging::Shape queries, keys, values;
};

}  // namespace gingham::codegen
