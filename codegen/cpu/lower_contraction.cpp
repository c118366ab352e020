// The lowering of contractions on CPUs: operands optionally staged in local memory, a register tile of sums,
// and an epilogue.

#include "codegen/cpu/slabs.h"
#include "codegen/lower/lower.h"
#include "codegen/schedule/axis_order.h"
#include "support/numbers.h"

namespace gingham::codegen {
namespace {

using Operand = CpuContraction::Operand;

class ContractionLowering {
 public:
  ContractionLowering(KernelBuilder& builder, const Stage& stage, const CpuContraction& schedule,
                      LoopNest& nest)
      : builder_(builder),
        context_(builder.context()),
        stage_(stage),
        schedule_(schedule),
        nest_(nest),
        depth_(stage.reductions[0].axes),
        zero_(Expr::integer(stage.reductions[0].term[0].type(), 0)) {}

  void run() {
    const Operand left = in_block(kRows), right = in_block(kColumns);
    if (!schedule_.slabs) return sum_tiles(left, right, [&] { finish_tile(); });

    const auto cut = depth_.begin() + slab_axes(depth_, context_.target.family);
    const Axes slabs(depth_.begin(), cut);
    depth_.erase(depth_.begin(), cut);
    const Tiling &rows = schedule_.dimensions[kRows], &columns = schedule_.dimensions[kColumns];
    const Value totals =
        context_.layouts.add_tile(zero_.type(), {columns.serial, rows.serial, rows.unroll, columns.tile()});
    const auto place = [&](const Expr& row, const Expr& column) -> Dims {
      return {nest_.tile(kColumns) - nest_.first_tile(kColumns), nest_.tile(kRows) - nest_.first_tile(kRows),
              row, nest_.element(kColumns, column)};
    };
    builder_.loop(points(slabs), [&](const Expr& slab) {
      const Rewriter here = substitution(slabs, point_at(slab, slabs));
      const auto part = [&](Operand operand) {
        operand.rewrite(here);
        return operand;
      };
      sum_tiles(part(left), part(right), [&] {
        for (int64_t i = 0; i < std::ssize(sums_); ++i) {
          const Dims index = place(i / columns.unroll, i % columns.unroll);
          builder_.store(totals, index, select(slab > 0, totals.at(index), zero_) + sums_[i]);
        }
      });
    });
    nest_.for_each_tile([&] {
      store_in_loops([&](const Expr& row, const Expr& column) { return totals.at(place(row, column)); });
    });
  }

 private:
  /// Leaves the sums of each of the block's tiles in registers for `finish`.
  void sum_tiles(const Operand& left, const Operand& right, const std::function<void()>& finish) {
    stage_block(kRows, left);
    stage_block(kColumns, right);
    nest_.for_each_tile([&] {
      sums_.clear();
      for (size_t i = nest_.points().size(); i > 0; --i)
        sums_.push_back(builder_.declare(zero_, schedule_.dimensions[kColumns].vector));
      multiply(left, right);
      finish();
    });
  }

  /// Ties an operand to the current block.
  Operand in_block(size_t dimension) const {
    Operand operand = schedule_.operands[dimension - kRows];
    operand.rewrite(substitution(
        nest_.axes(kBatch) + Axes{operand.first},
        nest_.position(kBatch, nest_.first_tile(kBatch), 0) + Dims{nest_.first_tile(dimension)}));
    return operand;
  }

  /// Copies all that the block needs of a staged operand to local memory.
  void stage_block(size_t dimension, const Operand& operand) const {
    if (!operand.copy) return;
    nest_.for_each_tile_along(dimension, [&] {
      Stage copy = *operand.copy;
      copy.rewrite(substitution({operand.tile}, {nest_.tile(dimension)}));
      lower_stage(builder_, copy, operand.copy_schedule, false);
    });
  }

  std::vector<Expr> fragment(size_t dimension, const Operand& operand, const Dims& position) const {
    const Expr value =
        substitute(substitute(operand.value, depth_, position), {operand.tile}, {nest_.tile(dimension)});
    std::vector<Expr> elements;
    for (int64_t i = 0; i < schedule_.dimensions[dimension].unroll; ++i) {
      elements.push_back(substitute(value, {operand.element}, {nest_.element(dimension, i)}));
    }
    return elements;
  }

  void multiply(const Operand& left, const Operand& right) const {
    sweep(builder_, depth_, index_work({left.value, right.value}, context_.layouts), schedule_.sweep, 0,
          [&](const Dims& position, const Expr&) {
            if (schedule_.prefetch) prefetch(right, flatten_index(position, extents(depth_)));
            const std::vector<Expr> columns = fragment(kColumns, right, position);
            auto sum = sums_.begin();
            for (const Expr& a : fragment(kRows, left, position)) {
              for (const Expr& b : columns) builder_.add_product(*sum++, a, b);
            }
          });
  }

  /// Spreads the fetching of the next tile of weights evenly over all the passes through this one.
  void prefetch(const Operand& weights, const Expr& step) const {
    // Floats in a cache line of 64 bytes.
    constexpr int64_t kLine = 16;
    if (weights.value.op() != Op::Load) return;
    const int64_t width = schedule_.dimensions[kColumns].tile();
    const Expr share = ceil_div(width, max(nest_.block_tiles(kRows), 1));
    Dims start(depth_.size() + 1);
    start.push_back(nest_.tile(kColumns));
    const Expr load = substitute(weights.value, depth_ + Axes{weights.element, weights.tile}, start);
    if (load.op() != Op::Load) return;
    const Expr size = points(depth_), pass = nest_.tile(kRows) - nest_.first_tile(kRows);
    const int64_t lines = ceil_div(share.as_integer().value_or(width / 2), kLine);
    // After the block's last tile comes the next slab of its first.
    const Expr whole = points(stage_.reductions[0].axes) * width,
               passed = nest_.tile(kColumns) - nest_.first_tile(kColumns);
    const Expr next = schedule_.slabs ? select(passed + 1 < nest_.block_tiles(kColumns), whole,
                                               size * width - passed * whole)
                                      : whole;
    for (int64_t line = 0; line < lines; ++line)
      builder_.prefetch(load, next + (pass * size + step) * share + share * line / lines);
  }

  void store(const LoopNest::Point& point, const Expr& sum) const {
    Rewriter bind = binding(stage_.axes, point.position, {{stage_.reductions[0].results[0], sum}});
    for (const Stage::Store& store : stage_.stores)
      builder_.store(store.target, bind(store.index), bind(store.value), point.valid & bind(store.mask));
  }

  /// Whether the epilogue is too long to repeat for each sum.
  bool epilogue_is_long(const LoopNest::Point& point) const {
    // Instructions for each sum. An estimate of what fits beside the sums without spilling them.
    constexpr int kLongest = 8;
    int cost = is_vector(point.valid) ? kLongest : 0;
    for (const Stage::Store& store : stage_.stores) {
      const Expr both = store.value + cast(store.value.type(), store.target.at(store.index));
      const bool whole = loads_whole_vectors(both, nest_.axes(kColumns),
                                             schedule_.dimensions[kColumns].vector, context_.layouts);
      cost += 1 + arithmetic_cost(store.value) + (whole ? 0 : kLongest);
    }
    return cost > kLongest;
  }

  void finish_tile() const {
    const std::vector<LoopNest::Point> all = nest_.points();
    if (builder_.threads() > 1 || all.size() == 1 || !epilogue_is_long(all[0])) {
      for (size_t i = 0; i < all.size(); ++i) store(all[i], sums_[i]);
      return;
    }
    const Tiling &rows = schedule_.dimensions[kRows], &columns = schedule_.dimensions[kColumns];
    const Value tile = context_.layouts.add_tile(zero_.type(), {rows.unroll, columns.tile()});
    for (int64_t i = 0; i < std::ssize(sums_); ++i)
      builder_.store(tile, {i / columns.unroll, nest_.element(kColumns, i % columns.unroll)}, sums_[i]);
    store_in_loops(
        [&](const Expr& row, const Expr& column) { return tile(row, nest_.element(kColumns, column)); });
  }

  void store_in_loops(const std::function<Expr(const Expr& row, const Expr& column)>& sum) const {
    builder_.loop(schedule_.dimensions[kRows].unroll, [&](const Expr& row) {
      builder_.loop(schedule_.dimensions[kColumns].unroll,
                    [&](const Expr& column) { store(nest_.point({0, row, column}), sum(row, column)); });
    });
  }

  KernelBuilder& builder_;
  const Context& context_;
  const Stage& stage_;
  const CpuContraction& schedule_;
  LoopNest& nest_;
  /// The depth axes, without those that count the slabs.
  Axes depth_;
  Expr zero_;
  std::vector<Expr> sums_;
};

}  // namespace

void lower_block(KernelBuilder& builder, const Stage& stage, const CpuContraction& schedule, LoopNest& nest) {
  ContractionLowering(builder, stage, schedule, nest).run();
}

}  // namespace gingham::codegen
