#include "frontend/tile/syntax.h"

#include <algorithm>

namespace gingham::frontend::tile {

Term make_term(Node node) {
  constexpr int kDeepest = 1000;
  const auto note = [&](const Term& term) { node.depth = std::max(node.depth, term ? term->depth + 1 : 0); };
  const Contraction& contraction = node.contraction;
  std::ranges::for_each(node.operands, note);
  std::ranges::for_each(contraction.indices, note);
  std::ranges::for_each(contraction.sizes, note);
  for (const Constraint& constraint : contraction.constraints) {
    note(constraint.index);
    note(constraint.bound);
  }
  note(contraction.term);
  note(contraction.otherwise);
  if (node.depth > kDeepest) fail_at(node.position, "more than {} operations follow one another", kDeepest);
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace gingham::frontend::tile
