#include "codegen/schedule/axis_order.h"

#include <algorithm>
#include <limits>

#include "ir/index/algebra.h"
#include "ir/index/index_map.h"

namespace gingham::codegen {
namespace {

bool split_one_axis(Stage& stage) {
  // In elements. A shorter axis would be too short for a vector. An estimate.
  constexpr int64_t kShortestParallelAxis = 4;
  std::vector<Axes*> lists{&stage.axes};
  for (Stage::Reduction& reduction : stage.reductions) lists.push_back(&reduction.axes);
  for (Stage::Store& store : stage.stores) lists.push_back(&store.inner);
  for (const Expr& load : stage.loads()) {
    for (const Op op : {Op::Div, Op::Mod}) {
      for (const Expr& division : find_all(load, op)) {
        const int64_t divisor = division.arg(1).as_integer().value_or(0);
        if (division.arg(0).op() != Op::Variable || divisor <= 1 ||
            !divisible(division.arg(0).arg(0), divisor))
          continue;
        for (Axes* list : lists) {
          const auto place = std::ranges::find(*list, division.arg(0));
          if (place == list->end() || (list == lists[0] && divisor < kShortestParallelAxis)) continue;
          const Axis whole = *place, high(whole.extent() / divisor), low(divisor);
          *place = low;
          list->insert(place, high);
          stage.rewrite(substitution({whole}, {high * divisor + low}));
          return true;
        }
      }
    }
  }
  return false;
}

}  // namespace

void split_divided_axes(Stage& stage) {
  while (split_one_axis(stage)) {
  }
}

std::optional<Expr> main_load(const Stage& stage, const Context& context) {
  std::optional<Expr> largest;
  for (const Expr& load : stage.loads()) {
    if (context.constants.contains(load)) continue;
    if (!largest || count_hint(loaded(load)) > count_hint(loaded(*largest))) largest = load;
  }
  return largest;
}

void sort_by_stride(Axes& axes, const Expr& offset) {
  std::unordered_map<Hash, double> strides;
  double previous = std::numeric_limits<double>::infinity();
  for (const Axis& axis : axes) {
    const double stride = stride_along(offset, axis);
    previous = strides[axis.hash()] = stride > 0 ? stride : previous;
  }
  std::ranges::stable_sort(axes, std::greater{}, [&](const Axis& axis) { return strides.at(axis.hash()); });
}

void follow_loads(Stage& stage, const Context& context) {
  const std::optional<Expr> main = main_load(stage, context);
  if (!main || stage.ordered || stage.keeps_order) return;
  // Each reduction and store has its own axes, and so its own load of the main tensor.
  const auto sort = [&](Axes& axes, const Expr& expr) {
    for (const Expr& load : find_all(expr, Op::Load)) {
      if (loaded(load) == loaded(*main)) return sort_by_stride(axes, context.layouts.offset_of(load));
    }
  };
  sort(stage.axes, *main);
  for (Stage::Reduction& reduction : stage.reductions) sort(reduction.axes, reduction.term[0]);
  for (Stage::Store& store : stage.stores) sort(store.inner, store.value);
}

bool reduces_along_memory(const Stage& stage, const Context& context) {
  if (stage.reductions.empty()) return false;
  if (stage.axes.empty()) return true;
  const Stage::Reduction& first = stage.reductions[0];
  const auto main = main_load(first.term[0], context);
  if (!main) return false;
  const Expr offset = context.layouts.offset_of(*main);
  const double swept = stride_along(offset, first.axes.back()), own = stride_along(offset, stage.axes.back());
  // Where the main load ignores the last axis, weights have it, and they can be laid out along it.
  if (own == 0 && as_contraction(stage, context.constants)) return false;
  return swept > 0 && (own == 0 || swept < own);
}

void order_depth(Contraction& contraction, const Context& context) {
  if (const auto main = main_load(contraction.left, context))
    sort_by_stride(contraction.depth, context.layouts.offset_of(*main));
}

std::vector<Expr> index_work(const std::vector<Expr>& exprs, Layouts& layouts) {
  std::vector<Expr> indices;
  for (const Expr& expr : exprs) {
    visit(expr, [&](const Expr& part) {
      if (part->variables == 0) return false;
      if (part.op() == Op::Load) {
        indices.push_back(layouts.offset_of(part));
        indices.push_back(in_bounds(part));
      } else if (part.type() == DType::Index) {
        indices.push_back(part);
      }
      return part.op() != Op::Load && part.type() != DType::Index;
    });
  }
  return indices;
}

std::vector<Expr> index_work(const Stage& stage, Layouts& layouts) {
  std::vector<Expr> exprs = stage.expressions();
  for (const Stage::Store& store : stage.stores)
    exprs.insert(exprs.end(), {store.target.at(store.index), store.mask});
  return index_work(exprs, layouts);
}

std::vector<Axes> contiguous_runs(const Axes& axes, const std::vector<Expr>& indices) {
  const auto joins = [&](const Axis& outer, const Axis& inner) {
    // They join if every index depends only on outer · extent + inner.
    const Axis both(outer.extent() * inner.extent());
    Rewriter fuse = substitution({outer, inner}, {both / inner.extent(), both % inner.extent()});
    return std::ranges::all_of(indices, [&](const Expr& index) {
      return coefficient_of(cast(DType::Index, fuse(index)), both).has_value();
    });
  };
  std::vector<Axes> runs;
  for (const Axis& axis : axes) {
    if (runs.empty() || !joins(runs.back().back(), axis)) runs.emplace_back();
    runs.back().push_back(axis);
  }
  return runs;
}

bool loads_whole_vectors(const Expr& expr, const Axes& run, int64_t width, Layouts& layouts) {
  const Axis vector(points(run) / width), lane(width);
  const Expr spread = substitute(expr, run, point_at(vector * width + lane, run));
  return std::ranges::all_of(find_all(spread, Op::Load), [&](const Expr& load) {
    const auto step = coefficient_of(layouts.offset_of(load), lane);
    return step == 0 || step == 1;
  });
}

}  // namespace gingham::codegen
