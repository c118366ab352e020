#include "frontend/onnx/operators/shared.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/ops/reduce.h"

namespace gingham::frontend::onnx {
namespace {

/// A position in a tensor for each point of some axes.
struct Places {
  Axes axes;
  Dims index;
  ir::IndexChecks checks;

  /// An element of the indices, as a position along an axis of that size.
  Expr checked(const Expr& element, const Expr& size) {
    checks.push_back(check_index(element, size)[0]);
    return wrap_index(element, size);
  }
};

/// The slices of `x` that the tuples in `indices` name, after `batch` leading axes that the two share.
Places slices_of(const Value& x, const Value& indices, int batch) {
  Places places{ir::axes_for(part(indices.shape(), 0, normalize_axis(-1, indices.rank())))};
  const Dims place = ir::position(places.axes);
  const int64_t length = ir::fixed(indices.dim(-1));
  if (batch < 0 || batch > place.size() || batch + length > x.rank()) {
    fail("indices of the shape {} do not fit data of {}", describe(indices.shape()), describe(x.shape()));
  }
  Dims& index = places.index = part(place, 0, batch);
  for (int i = 0; i < length; ++i)
    index.push_back(places.checked(indices.at(place + Dims{i}), x.dim(batch + i)));
  while (index.size() < x.rank()) index.push_back(places.axes.emplace_back(x.shape()[index.size()]));
  return places;
}

Value gather_slices(Call& c) {
  const auto [axes, index, checks] = slices_of(c[0], c[1], static_cast<int>(c.integer("batch_dims", 0)));
  return ir::compute(axes, c[0].at(index), checks);
}

Value scatter_updates(Call& c, const Places& places) {
  const auto& [axes, index, checks] = places;
  require_same_type(c[0], c[2]);
  require_shape(c[2], ir::extents(axes), "the updates");
  const Expr update = widen(c[2]).at(ir::position(axes));
  const auto reducer = c.choice<std::optional<Reducer>>("reduction", {{"none", {}},
                                                                      {"add", Reducer::Sum},
                                                                      {"mul", Reducer::Product},
                                                                      {"max", Reducer::Max},
                                                                      {"min", Reducer::Min},
                                                                      {"mean", Reducer::Sum}});
  if (!reducer) return ir::scatter(c[0], axes, index, update, {}, checks);
  if (c.text("reduction") != "mean")
    return cast(ir::scatter(widen(c[0]), axes, index, update, reducer, checks), c[0].dtype());
  const Value base =
      is_float(c[0].dtype()) || bits(c[0].dtype()) == 64 ? widen(c[0]) : cast(c[0], DType::Int64);
  const Value counts = ir::scatter(full(DType::Int32, base.shape(), 1), axes, index, 1, Reducer::Sum);
  const Value totals = ir::scatter(base, axes, index, update, reducer, checks);
  return cast(zip(totals, cast(counts, base.dtype()), std::divides<>()), c[0].dtype());
}

Value scatter_elements(Call& c) {
  require_rank(c[1], c[0].rank(), "the indices");
  const int axis = c.axis(c[0].rank(), 0);
  Places places{ir::axes_for(c[1].shape())};
  places.index = ir::position(places.axes);
  places.index[axis] = places.checked(c[1].at(places.index), c[0].dim(axis));
  return scatter_updates(c, places);
}

Value scatter_slices(Call& c) { return scatter_updates(c, slices_of(c[0], c[1], 0)); }

Value tensor_scatter(Call& c) {
  const Value cache = c[0], update = c[1];
  const int axis = c.axis(cache.rank(), -2);
  Dims shape = cache.shape();
  shape[axis] = update.dim(axis);
  require_shape(update, shape, "the update");
  const Axes axes = ir::axes_for(shape);
  Dims index = ir::position(axes);
  if (c.has(2)) index[axis] = index[axis] + index_of(c[2](axes[0]));
  const bool circular = c.word("mode", {"linear", "circular"}) == "circular";
  if (circular) index[axis] = index[axis] % cache.dim(axis);
  return ir::scatter(
      cache, axes, index, update.at(ir::position(axes)), {},
      check_index(index[axis], cache.dim(axis), circular ? Bounds::Unchecked : Bounds::CheckedFromZero));
}

Value one_hot(Call& c) {
  require_shape(c[2], {2}, "the values");
  const Axis hot{c.size(1)};
  Axes axes = ir::axes_for(c[0].shape());
  const Expr chosen = wrap_index(c[0].at(ir::position(axes)), hot.extent());
  axes.insert(axes.begin() + c.axis(c[0].rank() + 1, -1), hot);
  return ir::compute(axes, select(eq(hot, chosen), c[2](1), c[2](0)));
}

Value triangle(Call& c) {
  const int rows = normalize_axis(-2, c[0].rank());
  const Axes axes = ir::axes_for(c[0].shape());
  const Expr offset = axes.back() - axes[rows];
  const Expr diagonal = c.has(1) ? index_of(c.scalar(1)) : Expr(0);
  const Expr element = c[0].at(ir::position(axes));
  return ir::compute(axes, select(c.flag("upper", true) ? offset >= diagonal : offset <= diagonal, element,
                                  number(element, 0)));
}

Value reverse_sequence(Call& c) {
  const Axes axes = ir::axes_for(c[0].shape());
  const Axis& batch = axes[c.axis(c[0].rank(), 1, "batch_axis")];
  require_shape(c[1], {batch.extent()}, "the lengths");
  const Expr length = index_of(c[1](batch));
  Dims index = ir::position(axes);
  Expr& time = index[c.axis(c[0].rank(), 0, "time_axis")];
  const ir::IndexCheck last{length - 1, -1, time.arg(0)};
  time = select(time < length, length - 1 - time, time);
  return ir::compute(axes, c[0].at(index), {last});
}

Values top(Call& c) {
  const Expr k = c.has("k") ? Expr(c.integer("k")) : c.size(1);
  const Ranked ranked = top_k(c[0], k, c.axis(c[0].rank(), -1), c.flag("largest", true));
  return {ranked.values, cast(ranked.indices, DType::Int64)};
}

}  // namespace

Table indexing_operators() {
  return {
      {"Gather", [](Call& c) { return gather(c[0], c[1], c.axis(c[0].rank(), 0), Bounds::Checked); }},
      {"GatherElements",
       [](Call& c) { return gather_elements(c[0], c[1], c.axis(c[0].rank(), 0), Bounds::Checked); }},
      {"GatherND", gather_slices},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_slices},
      {"TensorScatter", tensor_scatter},
      {"TopK", top},
      {"Trilu", triangle},
  };
}

}  // namespace gingham::frontend::onnx
