#include "codegen/gpu/register_tile.h"

#include "ir/index/algebra.h"

namespace gingham::codegen {

Expr lane_of(const Expr& vector, int64_t lanes, int64_t lane) {
  return substitute(vector, {lane_axis(lanes)}, {lane});
}

void add_outer_product(KernelBuilder& builder, const std::vector<Expr>& lefts, int64_t lanes,
                       const std::vector<Expr>& rights, const std::vector<Expr>& sums) {
  std::vector<Expr> held;
  for (const Expr& left : lefts) held.push_back(builder.declare(left, lanes));
  auto sum = sums.begin();
  for (const Expr& some : held) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const Expr a = lane_of(some, lanes, lane);
      for (const Expr& b : rights) builder.add_product(*sum++, a, b);
    }
  }
}

void store_sums(KernelBuilder& builder, const Stage& stage, const Contraction& axes, const Dims& batch,
                const std::vector<FourSums>& sums) {
  // A driver moves no load above a masked store. So several values are computed before any is stored, but so
  // few that they need no more registers than the sums' loop did.
  constexpr size_t kAtOnce = 4;
  const Expr height = points(axes.rows), width = points(axes.columns), lane = lane_axis(4);
  std::vector<Stage::Store> stores;
  for (const FourSums& sum : sums) {
    const Expr start = divisible(width, 4) ? min(sum.column / 4, width / 4 - 1) * 4 : sum.column;
    const Dims position =
        batch + point_at(min(sum.row, height - 1), axes.rows) + point_at(start + lane, axes.columns);
    Rewriter bind = binding(axes.batch + axes.rows + axes.columns, position,
                            {{stage.reductions[0].results[0], sum.value}});
    for (const Stage::Store& store : stage.stores) {
      stores.push_back({store.target,
                        bind(store.index),
                        builder.declare(bind(store.value), 4),
                        {},
                        sum.exists & (sum.row < height) & (sum.column + lane < width) & bind(store.mask)});
    }
    if (stores.size() < kAtOnce && &sum != &sums.back()) continue;
    for (const Stage::Store& store : stores)
      builder.store(store.target, store.index, store.value, store.mask);
    stores.clear();
  }
}

}  // namespace gingham::codegen
