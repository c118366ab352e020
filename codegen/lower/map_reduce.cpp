// The lowering of maps and reductions, on CPUs and GPUs alike.

#include <algorithm>

#include "codegen/lower/lower.h"
#include "codegen/lower/thread_reduction.h"
#include "codegen/schedule/axis_order.h"
#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

using Results = std::unordered_map<Value, Expr>;

/// Reductions in phases, then stores, for each of a thread's points.
class MapReduce {
 public:
  MapReduce(KernelBuilder& builder, const Stage& stage, const MapSchedule& schedule, const LoopNest& nest)
      : builder_(builder),
        stage_(stage),
        schedule_(schedule),
        nest_(nest),
        points_(nest.points()),
        results_(points_.size()) {
    // A spare thread must not read what another is updating. The axes are coordinates, so -1 is outside.
    if (stage.ordered && !stage.axes.empty())
      points_[0].position[0] = select(points_[0].valid, points_[0].position[0], -1);
  }

  void run() {
    for (const Stage::Reduction& reduction : stage_.reductions) reduce(reduction);
    for (size_t i = 0; i < points_.size(); ++i) {
      Rewriter bind = binding(stage_.axes, points_[i].position, results_[i]);
      for (const Stage::Store& store : stage_.stores) {
        if (store.inner.empty())
          builder_.store(store.target, bind(store.index), bind(store.value),
                         points_[i].valid & bind(store.mask) & eq(nest_.sweep_thread(), 0));
      }
      if (stage_.range_checked)
        builder_.observe(stage_.range_checked->range_check, bind(stage_.range_checked->value),
                         points_[i].valid);
    }
    for (const Stage::Store& store : stage_.stores) {
      if (!store.inner.empty()) store_rows(store);
    }
  }

 private:
  Rewriter bind(size_t point, const Axes& swept, const Dims& values) const {
    return binding(stage_.axes + swept, points_[point].position + values, results_[point]);
  }

  void sweep_over(const Axes& axes, const std::vector<Expr>& exprs, const SweepBody& body) const {
    sweep(builder_, axes, index_work(exprs, builder_.context().layouts), schedule_.sweep,
          nest_.sweep_thread(), body);
  }

  State declare(const State& state, int64_t lanes) const {
    State registers;
    for (const Expr& part : state) registers.push_back(builder_.declare(part, lanes));
    return registers;
  }

  int64_t lanes() const { return schedule_.dimensions.back().vector * schedule_.sweep.vector; }

  /// A load whose lanes all fall within one vector, as those of narrow groups do, reads that and swizzles it.
  Rewriter swizzling() const {
    return load_replacement([this](const Value& tensor, Dims index) -> std::optional<Expr> {
      const Axis lane = lane_axis(lanes());
      const auto along = std::ranges::find_if(index, is_vector);
      if (std::ranges::count_if(index, is_vector) != 1 || coefficient_of(*along, lane)) return {};
      const Expr wanted = *along, extent = tensor.shape()[along - index.begin()];
      // The last vector may have been moved back by whole groups.
      for (int64_t unit = lanes(); unit > 1; unit /= 2) {
        const Expr first = substitute(wanted, {lane}, {0}) / unit * unit, within = wanted - first;
        *along = first + lane;
        if (!within->has_loads && !within->has_symbols && uses_only(within, {lane}) &&
            inside({within, *along}, {lanes(), extent}).is(1))
          return substitute(builder_.declare(tensor.at(index), lanes()), {lane}, {within});
      }
      return {};
    });
  }

  void accumulate(Reducer reducer, const State& registers, const State& term) const {
    if (reducer == Reducer::Sum && term[0].op() == Op::Mul && is_float(term[0].type())) {
      return builder_.add_product(registers[0], term[0].arg(0), term[0].arg(1));
    }
    State merged = merge(reducer, registers, term);
    // Each part of a tuple depends on the old value of the others.
    if (merged.size() > 1) merged = declare(merged, lanes());
    for (size_t i = 0; i < merged.size(); ++i) builder_.assign(registers[i], merged[i]);
  }

  void reduce(const Stage::Reduction& reduction) {
    const State start = identity(reduction.reducer, reduction.term[0].type());
    std::vector<State> states;
    for (size_t i = 0; i < points_.size(); ++i) states.push_back(declare(start, lanes()));
    sweep_over(reduction.axes, reduction.term, [&](const Dims& position, const Expr& valid) {
      Rewriter swizzle = swizzling();
      for (size_t i = 0; i < points_.size(); ++i) {
        State term = swizzle(bind(i, reduction.axes, position)(reduction.term));
        for (size_t part = 0; part < term.size(); ++part) term[part] = select(valid, term[part], start[part]);
        accumulate(reduction.reducer, states[i], term);
      }
    });
    for (size_t i = 0; i < points_.size(); ++i) {
      const int64_t sharing = schedule_.sweep.threads;
      const State state =
          reduce_across_threads(builder_, reduction.reducer, merge_lanes(reduction.reducer, states[i]),
                                schedule_.dimensions.back().vector, sharing,
                                schedule_.sweep_threads_adjacent ? 1 : builder_.threads() / sharing);
      for (size_t part = 0; part < state.size(); ++part) results_[i][reduction.results[part]] = state[part];
    }
  }

  State merge_lanes(Reducer reducer, const State& registers) const {
    const int64_t width = schedule_.sweep.vector;
    if (width == 1) return registers;
    const Axis lane = lane_axis(width);
    for (int64_t distance = width / 2; distance > 0; distance /= 2) {
      accumulate(reducer, registers, substitution({lane}, {(lane + distance) % width})(registers));
    }
    return declare(substitution({lane}, {0})(registers), 1);
  }

  void store_rows(const Stage::Store& store) const {
    sweep_over(store.inner, {store.value, store.target.at(store.index)},
               [&](const Dims& position, const Expr& valid) {
                 for (size_t i = 0; i < points_.size(); ++i) {
                   Rewriter at = bind(i, store.inner, position);
                   const Expr exists =
                       builder_.threads() == 1 ? inside(position, extents(store.inner)) : valid;
                   builder_.store(store.target, at(store.index), at(store.value),
                                  points_[i].valid & at(store.mask) & exists);
                 }
               });
  }

  KernelBuilder& builder_;
  const Stage& stage_;
  const MapSchedule& schedule_;
  const LoopNest& nest_;
  std::vector<LoopNest::Point> points_;
  std::vector<Results> results_;
};

}  // namespace

void lower_block(KernelBuilder& builder, const Stage& stage, const MapSchedule& schedule, LoopNest& nest) {
  nest.for_each_tile([&] { MapReduce(builder, stage, schedule, nest).run(); });
}

}  // namespace gingham::codegen
