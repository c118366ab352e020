#include "ir/transforms/expand.h"

#include "ir/build.h"
#include "ir/index/symbols.h"
#include "ir/transforms/rewrite.h"
#include "support/fail.h"

namespace gingham::ir {
namespace {

Expr int32(const Expr& x) { return cast(DType::Int32, x); }

/// The least p with size <= 2^p; generous for a symbolic size, so that one graph serves many.
int doublings(const Expr& size) {
  int count = size.as_integer() ? 0 : 12;
  while (!holds(size <= int64_t{1} << count)) count += size.as_integer() ? 1 : 6;
  return count;
}

/// The axes of a tensor like `x` that is `length` long on one of them, and elements at other places along
/// that.
struct Line {
  Line(const Value& x, int axis) : Line(x, axis, x.dim(axis)) {}
  Line(const Value& x, int axis, const Expr& length) : axes(axes_for(x.shape())), axis(axis), place(length) {
    axes[axis] = place;
  }

  Expr at(const Value& x, const Expr& where) const {
    Dims index = position(axes);
    index[axis] = where;
    return x.at(index);
  }

  Axes axes;
  int axis;
  Axis place;
};

/// The axes of `x`, with one of them cut into blocks of a length.
struct Blocks {
  Blocks(const Value& x, int axis, int64_t length)
      : outer(x, axis, ceil_div(x.dim(axis), length)),
        length(length),
        size(x.dim(axis)),
        within(min(size, length)),
        axes(outer.axes) {
    axes.insert(axes.begin() + axis + 1, within);
  }

  /// The position along the whole axis of a place in the block.
  Expr place(const Expr& offset) const { return outer.place * length + offset; }
  /// The element of a tensor over `axes` at another place in the block.
  Expr at(const Value& blocked, const Expr& offset) const {
    Dims index = position(axes);
    index[outer.axis + 1] = offset;
    return blocked.at(index);
  }
  /// A tensor over `axes` in the shape of `x`.
  Value joined(const Value& blocked) const {
    Axes whole = outer.axes;
    const Axis along = whole[outer.axis] = Axis(size);
    Dims index = position(whole);
    index[outer.axis] = along % length;
    index.insert(index.begin() + outer.axis, along / length);
    return compute(whole, blocked.at(index));
  }

  Line outer;
  int64_t length;
  Expr size;
  Axis within;
  Axes axes;
};

/// Log2 of the elements in a block of a scan or of a merge. An estimate.
constexpr int kBlockBits = 4;
constexpr int64_t kBlock = 1 << kBlockBits;

/// Each element reduces its own block up to itself, and merges that with the running total of the blocks
/// before. Those totals are a scan with one level fewer.
Value scan_in_blocks(const Value& x, int axis, Reducer reducer, int levels) {
  const Blocks blocks(x, axis, kBlock);
  const Line& outer = blocks.outer;
  const Axis term(blocks.within.extent());
  const Expr none = identity(reducer, x.dtype())[0], element = outer.at(x, blocks.place(term));
  const Value own = compute(blocks.axes, {reducer, {term}, select(term <= blocks.within, element, none)});
  if (levels <= 1) return blocks.joined(own);
  // Only the last block may be short, and its total is never read.
  const Value totals =
      scan_in_blocks(compute(outer.axes, {reducer, {term}, element}), axis, reducer, levels - 1);
  const Expr before = select(outer.place > 0, outer.at(totals, outer.place - 1), none);
  return blocks.joined(compute(blocks.axes, merge(reducer, {before}, {blocks.at(own, blocks.within)})[0]));
}

Value expand(const Scan& scan, const Value& x) {
  invariant(identity(scan.reducer, x.dtype()).size() == 1, "a scan runs over values, not their positions");
  return scan_in_blocks(x, scan.axis, scan.reducer,
                        (doublings(x.dim(scan.axis)) + kBlockBits - 1) / kBlockBits);
}

Expr precedes(const Sort& sort, Expr a, Expr b) {
  if (sort.descending) std::swap(a, b);
  return is_float(a.type()) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b;
}

/// Sorts each run on its own. An element's rank is the number of those before it, which is quadratic work but
/// needs no branch and no gather.
Value sort_runs(const Sort& sort, const Value& keys, int64_t length) {
  const Blocks runs(keys, sort.axis, length);
  const Axis other(runs.within.extent());
  const Expr own = runs.outer.at(keys, runs.place(runs.within)),
             theirs = runs.outer.at(keys, runs.place(other));
  const Expr exists = runs.place(other) < runs.size;
  const Expr before = select(other < runs.within, ~precedes(sort, own, theirs), precedes(sort, theirs, own));
  const Value ranks = compute(runs.axes, sum({other}, int32(exists & before)));
  const Expr has_rank = exists & eq(runs.at(ranks, other), int32(runs.within));
  return runs.joined(compute(runs.axes, sum({other}, select(has_rank, int32(runs.place(other)), 0))));
}

/// One place in the merge of two neighbouring runs of sorted keys.
class MergePoint {
 public:
  MergePoint(const Sort& sort, const Value& keys, const Line& line, const Expr& place, const Expr& run)
      : sort_(sort),
        keys_(keys),
        line_(line),
        left_(int32(place) & ~(run * 2 - 1)),
        rank_(int32(place) - left_) {
    right_ = min(left_ + run, int32(keys.dim(sort.axis)));
    end_ = min(right_ + run, int32(keys.dim(sort.axis)));
  }

  /// How many of the keys before this place come from the left run, by bisection of 2^bits counts from
  /// `least`.
  Expr from_left(const Expr& least, int bits) const {
    Expr taken = max(rank_ - (end_ - right_), least);
    for (int bit = bits; bit-- > 0;) {
      const Expr trial = taken + (int64_t{1} << bit);
      const Expr fits =
          (trial <= min(rank_, right_ - left_)) & ~before(right_ + rank_ - trial, left_ + trial - 1);
      taken = select(fits, trial, taken);
    }
    return taken;
  }

  /// Where its own key comes from.
  Expr source(const Expr& from_left) const {
    const Expr a = left_ + from_left, b = right_ + rank_ - from_left;
    return select((a >= right_) | ((b < end_) & before(b, a)), b, a);
  }

 private:
  Expr before(const Expr& a, const Expr& b) const {
    return precedes(sort_, line_.at(keys_, a), line_.at(keys_, b));
  }

  const Sort& sort_;
  const Value& keys_;
  const Line& line_;
  Expr left_, rank_, right_, end_;
};

/// Merges sorted runs. Only the first place of each block searches the whole runs, and the others search a
/// block's length from there.
Value expand(const Sort& sort, const Value& keys) {
  // Log2 of the keys in a run that is sorted by ranks. An estimate.
  constexpr int kRunBits = 9;
  const Expr size = keys.dim(sort.axis);
  const Value order = sort_runs(sort, keys, 1 << kRunBits);
  const int bits = doublings(size);
  if (bits <= kRunBits) return order;
  const Line line(keys, sort.axis), blocks(keys, sort.axis, ceil_div(size, kBlock));
  const auto permuted = [&](const Value& x, const Value& sources) {
    return compute(line.axes, line.at(x, line.at(sources, line.place)));
  };
  return loop(bits - kRunBits, {order, permuted(keys, order)}, [&](const Expr& pass, const Values& state) {
    const Expr run = int32(1 << kRunBits) << int32(pass);
    const MergePoint first(sort, state[1], blocks, blocks.place * kBlock, run),
        each(sort, state[1], line, line.place, run);
    const Value starts = compute(blocks.axes, first.from_left(0, bits));
    const Value sources =
        compute(line.axes, each.source(each.from_left(line.at(starts, line.place / kBlock), kBlockBits)));
    return Values{permuted(state[0], sources), permuted(state[1], sources)};
  })[0];
}

}  // namespace

Values expand_scans_and_sorts(const Values& outputs) {
  return rewrite_graph(outputs, [](const Value& value) {
    if (const Scan* scan = value.as<Scan>()) return expand(*scan, value.node().operands[0]);
    if (const Sort* sort = value.as<Sort>()) return expand(*sort, value.node().operands[0]);
    return value;
  });
}

}  // namespace gingham::ir
