#pragma once

#include "frontend/tile/domain.h"
#include "ir/graph.h"

// A domain may hold points that are not terms of its contraction. The mask `valid` selects those that are.

namespace gingham::frontend::tile {

/// Reduces the terms at the valid points. The others have no effect, even if they are infinite or NaN.
ir::Value combine_terms(const Domain& domain, ir::Reducer reducer, const ir::Expr& term,
                        const ir::Expr& valid);

/// Throws an Error if an assignment would reach an element of its result twice. The bounds are those of
/// solve().
void require_single_terms(const Term& assignment, const Terms& indices, const Domain& domain,
                          const std::vector<Bound>& results, const std::vector<Bound>& others,
                          const ir::Expr& valid);

}  // namespace gingham::frontend::tile
