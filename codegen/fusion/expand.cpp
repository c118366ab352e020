#include "codegen/fusion/expand.h"

#include <algorithm>

#include "ir/build.h"
#include "support/fail.h"

namespace gingham::codegen {
namespace {

Expr int32(const Expr& x) { return cast(DType::Int32, x); }

/// The least p with size <= 2^p; generous for a symbolic size, so that one graph serves many.
int doublings(const Expr& size) {
  int count = size.as_integer() ? 0 : 12;
  while (!holds(size <= int64_t{1} << count)) count += size.as_integer() ? 1 : 6;
  return count;
}

/// The tensor's axes, and its element at another place along one of them.
struct Line {
  Line(const Value& x, int axis) : axes(axes_for(x.shape())), axis(axis), place(axes[axis]) {}

  Expr at(const Value& x, const Expr& where) const {
    Dims index = position(axes);
    index[axis] = where;
    return x.at(index);
  }

  Axes axes;
  int axis;
  Axis place;
};

/// After pass p, an element covers the 2^(p+1) elements that end at it.
Value expand(const Scan& scan, const Value& x) {
  const Line line(x, scan.axis);
  Values initial;
  for (const Expr& part : lift(scan.reducer, line.at(x, line.place), line.place))
    initial.push_back(compute(line.axes, part));
  const Values ends = loop(doublings(x.dim(scan.axis)), initial, [&](const Expr& pass, const Values& state) {
    const Expr earlier = line.place - cast(DType::Index, int32(1) << int32(pass));
    State before, own;
    for (const Value& part : state) {
      before.push_back(line.at(part, earlier));
      own.push_back(line.at(part, line.place));
    }
    const State merged = merge(scan.reducer, before, own);
    Values next;
    for (size_t i = 0; i < own.size(); ++i)
      next.push_back(compute(line.axes, select(earlier >= 0, merged[i], own[i])));
    return next;
  });
  return ends.back();
}

/// A merge sort in which each element finds by bisection how many of those before it come from the left run.
Value expand(const Sort& sort, const Value& keys) {
  const Line line(keys, sort.axis);
  const int passes = doublings(keys.dim(sort.axis));
  const Expr size = int32(keys.dim(sort.axis));
  return loop(passes, {compute(line.axes, int32(line.place))}, [&](const Expr& pass, const Values& carried) {
    const auto sorted = [&](const Expr& where) { return line.at(carried[0], where); };
    const auto precedes = [&](const Expr& here, const Expr& there) {
      Expr a = line.at(keys, sorted(here)), b = line.at(keys, sorted(there));
      if (sort.descending) std::swap(a, b);
      return is_float(a.type()) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b;
    };
    const Expr run = int32(1) << int32(pass), place = int32(line.place);
    const Expr left = place & ~(run * 2 - 1), right = min(left + run, size), end = min(right + run, size);
    const Expr rank = place - left, most = min(rank, right - left);
    Expr taken = max(rank - (end - right), 0);
    for (int bit = passes; bit-- > 0;) {
      const Expr trial = taken + (int64_t{1} << bit);
      taken = select((trial <= most) & ~precedes(right + rank - trial, left + trial - 1), trial, taken);
    }
    const Expr from_left = left + taken, from_right = right + rank - taken;
    const Expr take_right = (from_left >= right) | ((from_right < end) & precedes(from_right, from_left));
    return Values{compute(line.axes, sorted(select(take_right, from_right, from_left)))};
  })[0];
}

}  // namespace

bool is_view(const Value& value) {
  constexpr int kCheap = 4;
  const Compute* compute = value.as<Compute>();
  if (!compute || compute->reducer) return false;
  const size_t loads = find_all(compute->body, Op::Load).size();
  return loads <= 1 && arithmetic_cost(compute->body) <= (loads == 0 ? kCheap : 0);
}

Values expand_scans_and_sorts(const Values& outputs) {
  return rewrite_graph(outputs, [](const Value& value) {
    if (const Scan* scan = value.as<Scan>()) return expand(*scan, value.node().operands[0]);
    if (const Sort* sort = value.as<Sort>()) return expand(*sort, value.node().operands[0]);
    return value;
  });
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

}  // namespace gingham::codegen
