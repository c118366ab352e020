#include "ir/transforms/inline_views.h"
#include <algorithm>
#include "ir/cost.h"
#include "ir/transforms/rewrite.h"

namespace gingham::ir {

bool is_view(const Value& value) {
  // Instructions that a fill may cost each of its readers. An estimate.
  constexpr int kCheap = 4;
  const Compute* compute = value.as<Compute>();
  if (!compute || compute->reducer) return false;
  const size_t loads = find_all(compute->body, Op::Load).size();
  return loads <= 1 && arithmetic_cost(compute->body) <= (loads == 0 ? kCheap : 0);
}

Values inline_views(const Values& outputs) {
  return rewrite_graph(outputs, [](const Value& value) {
    const Node& node = value.node();
    if ((!value.as<Compute>() && !value.as<Scatter>()) || std::ranges::none_of(node.operands, is_view))
      return value;
    Rewriter look_through = load_replacement([](const Value& source, const Dims& index) {
      return is_view(source) ? inlined(*source.as<Compute>(), index) : source.at(index);
    });
    return make_node(with_expressions(node.operation, look_through), node.operands, node.types)[0];
  });
}

}  // namespace gingham::ir
