#include "codegen/gpu/horizontal_fusion.h"

#include <algorithm>

#include "codegen/contraction.h"

namespace gingham::codegen {
namespace {

/// A product with weights over one axis of depth, whose epilogue reads only constants.
std::optional<Contraction> as_dense(const Stage& stage, const Constants& constants) {
  auto dense = as_contraction(stage, constants);
  if (!dense || !dense->batch.empty() || dense->depth.size() != 1 || dense->columns.size() != 1 ||
      stage.stores.size() != 1 || dense->right.op() != Op::Load || !constants.contains(dense->right))
    return {};
  const Axes own = dense->depth + dense->columns;
  if (!points(own).as_integer() || !uses_only(dense->right, own)) return {};
  const std::vector<Expr> inputs = find_all(dense->left, Op::Load);
  const bool independent = std::ranges::all_of(stage.loads(), [&](const Expr& load) {
    return constants.contains(loaded(load)) || std::ranges::count(inputs, load) > 0;
  });
  return independent ? dense : std::nullopt;
}

class Siblings {
 public:
  Siblings(Stage& first, Contraction dense) : first_(&first), dense_(std::move(dense)) {}

  /// Takes in a later stage, if it is a sibling.
  bool adopt(Stage stage, const Contraction& other, const Target& target) {
    // Layers in one kernel. An estimate that covers attention's three projections and an LSTM's four gates.
    constexpr size_t kMost = 4;
    const Axes mine = dense_.rows + dense_.columns + dense_.depth,
               theirs = other.rows + other.columns + other.depth;
    if (weights_.size() == kMost || extents(mine) != extents(theirs) ||
        loaded(other.right).dtype() != loaded(dense_.right).dtype() ||
        substitute(other.left, theirs, position(mine)) != dense_.left)
      return false;
    // Half of the bindings are left for tensors that are split into banks.
    const size_t bindings = bindings_ + stage.loads().size();
    if (2 * bindings > target.limits.bindings ||
        4 * count_hint(dense_.depth + dense_.columns) * kMost > target.limits.binding_bytes)
      return false;
    bindings_ = bindings;
    weights_.push_back(substitute(other.right, theirs, position(mine)));
    stage.rewrite(binding(theirs, position(mine),
                          {{stage.reductions[0].results[0], first_->reductions[0].result()[0]}}));
    first_->stores.push_back(stage.stores[0]);
    add_origins(first_->origins, stage.origins);
    return true;
  }

  /// The weights lie side by side, and each layer stores its own columns.
  void merge(Constants& constants) const {
    if (weights_.size() == 1) return;
    const Axis which(std::ssize(weights_));
    Expr weight = weights_[0];
    for (size_t i = 0; i < weights_.size(); ++i) {
      first_->stores[i].mask = first_->stores[i].mask & eq(which, i);
      if (i > 0) weight = select(eq(which, i), weights_[i], weight);
    }
    const Axes stacked = dense_.depth + Axes{which} + dense_.columns;
    first_->axes = dense_.rows + Axes{which} + dense_.columns;
    first_->reductions[0].term = {dense_.left * constants.add(stacked, weight).at(position(stacked))};
  }

 private:
  Stage* first_;
  Contraction dense_;
  std::vector<Expr> weights_{dense_.right};
  size_t bindings_ = first_->loads().size() + 1;
};

}  // namespace

void fuse_horizontally(Fused& fused, const Context& context) {
  if (context.target.family.cpu || context.layouts.buffers().storage().compact) return;
  std::vector<Siblings> families;
  std::unordered_map<Value, std::vector<size_t>> by_input;
  std::vector<bool> adopted(fused.steps.size());
  for (size_t i = 0; i < fused.steps.size(); ++i) {
    Stage* stage = std::get_if<Stage>(&fused.steps[i]);
    const auto dense = stage ? as_dense(*stage, context.constants) : std::nullopt;
    if (!dense) continue;
    std::vector<size_t>& readers = by_input[loaded(find_all(dense->left, Op::Load).at(0))];
    adopted[i] = std::ranges::any_of(
        readers, [&](size_t family) { return families[family].adopt(*stage, *dense, context.target); });
    if (adopted[i]) continue;
    readers.push_back(families.size());
    families.emplace_back(*stage, *dense);
  }
  for (const Siblings& family : families) family.merge(context.constants);
  std::vector<std::variant<Stage, Control>> steps;
  for (size_t i = 0; i < fused.steps.size(); ++i) {
    if (!adopted[i]) steps.push_back(std::move(fused.steps[i]));
  }
  fused.steps = std::move(steps);
}

}  // namespace gingham::codegen
